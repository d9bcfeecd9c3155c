"""Decode every file of a dataset, and report its errors."""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from .summary import print_summary

if TYPE_CHECKING:
    from mmseg_polyp.data_index.audit import DatasetIssue

MAX_MESSAGES_PER_CATEGORY = 5


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("root", type=Path, metavar="DATA", help="a directory or a manifest")
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the directory for findings.csv and a contact sheet (default: a new work_dirs/check)",
    )


def run(args: Namespace) -> int:
    from mmseg_polyp.data_index.audit import audit_dataset, write_issues
    from mmseg_polyp.data_index.indexing import index_dataset
    from mmseg_polyp.fileio.images import write_image
    from mmseg_polyp.fileio.outputs import create_output_directory, find_unused_path
    from mmseg_polyp.visualization.contact_sheet import draw_contact_sheet

    index = index_dataset(args.root)
    output_path = args.out or find_unused_path(Path("work_dirs", "check"))
    with create_output_directory(output_path) as output_directory:
        print_summary(index.frames)
        issues = audit_dataset(index)
        write_issues(output_directory / "findings.csv", issues)
        contact_sheet = draw_contact_sheet(index.frames)
        if contact_sheet is not None:
            write_image(output_directory / "contact_sheet.jpg", contact_sheet)
    _print_issues(issues)
    error_count = sum(issue.is_error for issue in issues)
    print(
        f"\n{error_count} faults and {len(issues) - error_count} notes. "
        f"Full list and contact sheet: {output_directory}"
    )
    return 1 if error_count else 0


def _print_issues(issues: Sequence[DatasetIssue]) -> None:
    messages_by_heading = defaultdict(list)
    for issue in issues:
        level = "FAULT" if issue.is_error else "note"
        messages_by_heading[f"{level}: {issue.category}"].append(issue.message)
    for heading, messages in messages_by_heading.items():
        print(f"\n{heading} ({len(messages)})")
        for message in messages[:MAX_MESSAGES_PER_CATEGORY]:
            print(f"  {message}")
