"""The report of ``predict`` in headless Chromium."""

import html
import json
import os
import re
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import generate_tissue

from mmseg_polyp.data_index.sources import Clip, SourceFrame
from mmseg_polyp.field_of_view import FieldOfView
from mmseg_polyp.fileio.video_reader import FrameTiming
from mmseg_polyp.inference import AppearanceLog, FramePrediction, Prediction
from mmseg_polyp.streaming import FrameSegmentation, TrackIdAssigner
from mmseg_polyp.visualization.prediction_report import write_prediction_report

START_SECONDS = 9
CHROMIUM_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--window-size=1200,600",
)
# Uses the page, and then replaces it with the observations.
PROBE_SCRIPT = """<script>
addEventListener("load", () => {
  const select = selector => document.querySelector(selector);
  const selectAll = selector => [...document.querySelectorAll(selector)];
  const isOnTop = element => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  const observations = { areBarsVisible: selectAll(".timeline a").map(isOnTop) };
  observations.areFocusedCardsVisible = selectAll(".card").reverse().map(card => {
    card.focus();
    card.scrollIntoView();
    return isOnTop(card.querySelector("svg"));
  });
  select(".card").click();
  observations.clock = select(".clock").textContent;
  observations.hasOverlayMessage = select(".missing-overlay").checkVisibility();
  select("select").value = "area";
  select("select").dispatchEvent(new Event("change", { bubbles: true }));
  observations.sortedTitles = selectAll(".card b").map(title => title.textContent);

  for (const rule of document.styleSheets[0].cssRules) {
    if (rule.media) rule.media.mediaText = rule.media.mediaText === "print" ? "all" : "not all";
  }
  observations.printStyle = [
    getComputedStyle(select(".player")).position,
    getComputedStyle(select(".timeline a")).printColorAdjust,
    getComputedStyle(select(".card")).breakInside,
  ];
  document.body.innerHTML = "<pre></pre>";
  select("pre").textContent = JSON.stringify(observations);
});
</script>"""


def write_report(path):
    """Write the report of three simultaneous polyps of growing size, without its overlay."""
    image = generate_tissue()
    clip = Clip("", video_path=Path("a.mp4"))
    appearance_log, assigner = AppearanceLog(), TrackIdAssigner()
    logits = np.full((64, 64), -5, np.float32)
    for index in range(4):
        if index > 0:
            cv2.circle(logits, (16 * index,) * 2, 2 * index, 5, cv2.FILLED)
        timing = FrameTiming(START_SECONDS + Fraction(index, 2), Fraction(1, 2), Fraction(1))
        frame = SourceFrame(str(index), image, index, float(timing.timestamp), timing)
        segmentation = FrameSegmentation(logits.copy(), FieldOfView.from_option(image))
        prediction = Prediction(image, segmentation, assigner.assign_ids(logits > 0))
        appearance_log.add_frame(
            FramePrediction(clip, frame, prediction, assigner.active_track_ids, frozenset())
        )
    appearance_log.update_thumbnails()
    write_prediction_report(appearance_log, "model", path)


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
def test_report_works_in_browser(tmp_path):
    path = tmp_path / "report.html"
    write_report(path)
    path.write_text(path.read_text(encoding="utf-8") + PROBE_SCRIPT, encoding="utf-8")
    command = ["chromium", *CHROMIUM_FLAGS, f"--user-data-dir={tmp_path / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.append("--no-sandbox")  # Chromium does not start as root otherwise.
    command += ["--dump-dom", path.as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    [observations] = re.findall(r"<body><pre>(.*)</pre>", page)
    assert json.loads(html.unescape(observations)) == dict(
        areBarsVisible=[True] * 3,
        areFocusedCardsVisible=[True] * 3,
        clock="0:09.5",
        hasOverlayMessage=True,
        sortedTitles=["Polyp 3", "Polyp 2", "Polyp 1"],
        printStyle=["static", "exact", "avoid"],
    )
