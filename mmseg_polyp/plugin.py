"""Register all components: ``custom_imports = dict(imports=["mmseg_polyp.plugin"])``."""

from mmseg_polyp.utils import register_all_modules

register_all_modules(init_default_scope=False)
