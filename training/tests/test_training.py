"""Scenes, the loop and the command line, on recorded speech."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile
import torch
import wienerdenoise

from trainer.data.corpus import Corpus, Excerpt, create_clip, read_manifest, remove_held_out
from trainer.data.scenes import SceneGenerator, SyntheticClips
from trainer.loop import Trainer
from trainer.models.band_gru import BandGruNetwork
from trainer.stft import SAMPLE_RATE, Framing


@pytest.fixture
def command(tmp_path, speech_directory):
    rng = np.random.default_rng(0)
    for name, samples in (
        ("noise", rng.normal(0, 0.1, SAMPLE_RATE)),
        ("rooms", rng.normal(size=999) / np.arange(9, 1008)),
    ):
        (tmp_path / name).mkdir()
        soundfile.write(tmp_path / name / "a.wav", samples, SAMPLE_RATE)
    paths = ["--speech", speech_directory, "--noise", tmp_path / "noise", "--rooms", tmp_path / "rooms"]
    return [sys.executable, "-m", "trainer", *paths, "-o", tmp_path / "my.model", "--batch-size", "1", "--stock", "1"]


def run_command(*arguments):
    return subprocess.run(arguments, capture_output=True, text=True)


def test_an_interrupted_run_resumes_and_a_different_run_does_not(command, tmp_path, speech):
    command += ["--steps", "5", "--low-latency-steps", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline().startswith("normal 1/5")
        process.kill()
    assert not (tmp_path / "my.model").exists()

    resumed = run_command(*command)
    assert resumed.returncode == 0, resumed.stderr
    assert "normal 1/5" not in resumed.stdout
    assert "low-latency 1/1" in resumed.stdout
    denoised = wienerdenoise.denoise(speech, SAMPLE_RATE, model_path=tmp_path / "my.model", dereverb=True)
    assert np.std(denoised - speech) < 0.5 * np.std(speech)

    model_bytes = (tmp_path / "my.model").read_bytes()
    assert "--force" in run_command(*command).stderr
    soundfile.write(tmp_path / "noise" / "b.wav", speech[::-1], SAMPLE_RATE)
    assert "different seed, recordings" in run_command(*command, "--force", "--seed", "1").stderr
    assert (tmp_path / "my.model").read_bytes() == model_bytes


def test_a_version_1_model_is_fine_tuned_as_the_small_network(command, tmp_path, models_directory):
    result = run_command(
        *command, "--start-from", models_directory / "neural.model", "--steps", "2", "--low-latency-steps", "0"
    )
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "my.model").read_bytes()[8] == 1
    noise = np.random.default_rng(0).normal(0, 0.01, SAMPLE_RATE).astype(np.float32)
    denoised = wienerdenoise.denoise(noise, SAMPLE_RATE, method="neural-light", model_path=tmp_path / "my.model")
    assert np.std(denoised) < 0.3 * np.std(noise)


@pytest.fixture
def generator(speech):
    torch.manual_seed(0)
    noise = np.random.default_rng(0).normal(size=SAMPLE_RATE).astype(np.float32)
    corpus = Corpus(speech=[create_clip(speech)], noise=[create_clip(noise)])
    return SceneGenerator(corpus, SyntheticClips.create(1, seed=0), has_conditions=False, batch_size=4, device="cpu")


def test_the_loss_decreases_on_one_chunk(generator):
    trainer = Trainer(BandGruNetwork(hidden_size=32, gru_count=1), Framing.create(False, "cpu"), generator)
    trainer.optimizer.learning_rate.fill_(5e-3)
    losses = []
    for _ in range(30):
        trainer.run_step()
        losses.append(trainer.take_metrics(1)["loss"])
    assert losses[-1] < losses[0] - 0.02


def test_scenes_have_unit_speech_power_and_no_target_above_the_nyquist_frequency(generator):
    scenes = generator.synthesize_scenes()
    assert not scenes.conditions.any()
    assert SceneGenerator.measure_active_rms(scenes.target).median() == pytest.approx(1, abs=0.1)
    power = torch.fft.rfft(scenes.target * torch.hann_window(scenes.target.shape[1])).abs().square()
    is_above = torch.fft.rfftfreq(scenes.target.shape[1], 1 / SAMPLE_RATE) > scenes.nyquist_hz + 50
    assert is_above.any()
    assert (power * is_above).sum() < 1e-8 * power.sum()


def test_a_manifest_lists_excerpts_and_hold_out_removes_them(tmp_path):
    rows = "file\tstart\tseconds\tweight\r\nspeech/a b.wav\t1\t2\t3\r\nnoise/c.wav\t0\t1\t1\r\n"
    (tmp_path / "list.tsv").write_text(rows, encoding="utf-8-sig")
    excerpts = remove_held_out(read_manifest(tmp_path / "list.tsv"), ["c.*"])
    assert excerpts == [Excerpt(tmp_path / "speech/a b.wav", "speech", start_s=1, duration_s=2, weight=3)]
