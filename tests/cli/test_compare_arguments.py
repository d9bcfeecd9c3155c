from argparse import ArgumentParser

import pytest

from mmseg_polyp.cli.compare import add_arguments


@pytest.mark.parametrize(
    ("argument", "expected"),
    [("pld=PLD (lr=0.1)", ("pld", "PLD (lr=0.1)")), (r"lr\=0.1=PLD", ("lr=0.1", "PLD"))],
)
def test_display_name_is_split_at_first_unescaped_equals_sign(argument, expected):
    parser = ArgumentParser()
    add_arguments(parser)
    assert parser.parse_args(["run", "--name", argument]).display_names == [expected]
