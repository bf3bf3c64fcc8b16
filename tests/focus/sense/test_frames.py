from itertools import pairwise

import cv2
import numpy as np
import pytest

from cortex.errors import ModelError
from cortex.focus.sense import FrameReader, read_recording
from cortex.focus.sense.frames import NO_FACE, TOO_DARK, TWO_FACES
from cortex.focus.sense.models import MESH, face_models
from cortex.settings import FocusSettings


def settled(frame, frames=12):
    reader = FrameReader(FocusSettings())
    return [reader.read(frame, index / 30) for index in range(frames)][-1]


def test_pose_and_eyes_follow_the_picture(portrait):
    level, moved = settled(portrait.frame()), settled(portrait.frame(lid=0, roll=20, shift=(0, 40)))
    assert moved.head.roll - level.head.roll == pytest.approx(20, abs=2)
    assert moved.head.y - level.head.y == pytest.approx(40, abs=6)
    assert moved.ear < 0.8 * level.ear
    red, green, blue = level.colours[-1]
    assert red > green > blue
    assert level.patch is None


@pytest.mark.parametrize("scale", [0.4, 0.7, 3])
def test_a_face_is_found_small_or_large_in_a_full_hd_frame(portrait, scale):
    face = cv2.resize(portrait.frame()[60:420], None, fx=scale, fy=scale)
    frame = np.full((1080, 1920, 3), 90, np.uint8)
    frame[-face.shape[0] :, -face.shape[1] :] = face
    assert settled(frame, frames=60).colours == pytest.approx(settled(portrait.frame()).colours, abs=8)


def test_a_jolt_does_not_look_like_a_blink(portrait):
    reader = FrameReader(FocusSettings())
    ears = [reader.read(portrait.frame(shift=(60 * (n // 5 % 2), 0)), n / 30).ear for n in range(20)][2:]
    assert min(ears) > 0.94 * np.median(ears)


def test_reused_landmarks_give_fresh_colours_and_yield_to_a_blink_or_a_move(portrait):
    def after(frame, t=1 / 30):
        reader = FrameReader(FocusSettings(), reuse_landmarks=True)
        return reader.read(portrait.frame(), 0), reader.read(frame, t)

    first, flushed = after(portrait.frame(pulse=2))
    assert flushed.head is first.head and flushed.colours[-1, 1] < first.colours[-1, 1] - 0.5
    for first, second in (
        after(portrait.frame(lid=0.7)),
        after(portrait.frame(shift=(0, 4))),
        after(portrait.frame(), t=1 / 15),
    ):
        assert second.head is not first.head
    assert after(np.zeros((48, 64, 3), np.uint8))[1].problem == TOO_DARK


def test_a_still_face_gets_the_mesh_on_every_third_frame(portrait):
    reader, frame = FrameReader(FocusSettings(), reuse_landmarks=True), portrait.frame()
    heads = [reader.read(frame, number / 30).head for number in range(7)]
    assert [later is earlier for earlier, later in pairwise(heads)] == [True, True, False] * 2


def test_a_frame_that_cannot_be_read_says_why_and_holds_no_values(portrait):
    frames = {
        NO_FACE: np.full((480, 640, 3), 128, np.uint8),
        TOO_DARK: portrait.frame(light=0.05),
        TWO_FACES: np.hstack([portrait.frame()[:, 160:480]] * 2),
    }
    for problem, frame in frames.items():
        sample = settled(frame)
        assert (sample.problem, sample.colours, sample.ear, sample.head) == (problem, None, None, None)


def test_a_region_lost_in_glare_is_left_out(portrait):
    frame = portrait.frame()
    frame[115:185, 210:430] = 255
    assert np.isnan(settled(frame).colours[:, 1]).tolist() == [True, False, False, False]


def test_a_face_in_the_background_is_ignored(portrait):
    frame = portrait.frame()
    frame[:180, :160] = cv2.resize(frame[40:400, 160:480], (160, 180))
    assert settled(frame).head.size == pytest.approx(240, abs=15)


def test_models_are_read_from_a_named_folder_only_if_their_hashes_match(tmp_path):
    models = face_models()
    for name, content in models.items():
        (tmp_path / name).write_bytes(content)
    assert face_models(tmp_path) == models
    (tmp_path / MESH).write_bytes(models[MESH][:-1])
    with pytest.raises(ModelError, match=MESH):
        face_models(tmp_path)


def test_a_failed_download_names_the_way_out(tmp_path, monkeypatch):
    monkeypatch.setenv("CORTEX_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(ModelError, match=r"focus\.face_models"):
        face_models()
    assert not list((tmp_path / "cache" / "face-models").iterdir())


def test_a_videos_keyframes_are_marked(tmp_path):
    writer = cv2.VideoWriter(str(file := tmp_path / "grey.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (64, 64))
    for _ in range(30):
        writer.write(np.full((64, 64, 3), 128, np.uint8))
    writer.release()
    keyframes = [sample.t for sample in read_recording(file, FocusSettings()) if sample.keyframe]
    assert keyframes == pytest.approx([0, 0.4, 0.8])  # OpenCV writes one every 12 frames
