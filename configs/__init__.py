"""The bundled configs. This file only lets an editable install find them."""
