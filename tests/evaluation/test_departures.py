import pytest

import captionlab
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.experiments.reproduce.departures import departures
from captionlab.models.settings import THESIS
from tests.made_up import make_cub, unpadded


def test_each_row_changes_only_what_it_names():
    faithful, ours = map(captionlab.load, ("thesis-small", "mc-diffusion"))
    rows = departures(faithful, ours)
    printed, truncated, codes, sampler, guided, composed = (dict(row.settings) for row in rows)

    def changed(one, other):
        return {key for key in one if one[key] != other[key]}

    assert [row.model.name for row in rows] == ["thesis-small"] * 2 + ["mc-diffusion"] * 4
    assert THESIS.items() <= printed.items() and truncated == dict(faithful.defaults)
    assert not changed(truncated, codes) and codes["style"] == "human"
    assert "sampler" in changed(codes, sampler)
    assert not changed(codes, sampler) & {"guidance", "gamma", "mask", "mask_rate", "style"}
    assert changed(sampler, guided) <= {"guidance", "gamma", "mask", "mask_rate", "redraw"}
    assert changed(guided, composed) == {"style"} and composed == dict(ours.defaults)


def test_the_table_is_of_the_models_own_captions_and_resumes(tmp_path, capsys):
    data, out = make_cub(tmp_path / "cub"), tmp_path / "out"
    command = f"reproduce --departures --data {data} --out {out} --limit 2 --judge none --no-java"
    assert main([*command.split(), "--steps", "3"]) == 0
    printed, kept = capsys.readouterr().out, (out / "departures.jsonl").read_bytes()
    assert printed == (out / "departures.md").read_text("utf-8")
    table = unpadded(printed)
    assert "| | BLEU-4 | Facts | Right claims | Colour F1 | Repeats | Passes |" in table
    assert all(f"| {name} |" in table for name in ("Best constant caption", "One person"))

    sweep, ours = Sweep.read(out / "departures.jsonl"), captionlab.load("mc-diffusion")
    photos = [load_dataset(data).by_id()[key] for key in sweep.header["photos"]]
    results = ours.generate(
        ours.encoder.encode_samples(photos, False), ours.defaults.replace(steps=3)
    )
    assert sweep.whole(sweep.points[-1])["captions"] == [result.caption for result in results]
    scores, gains = (
        line.split("|")[2] for line in table.splitlines() if line.startswith("| + composed")
    )
    before, after = (point["bleu4"] for point in sweep.points[-2:])
    shown = [float(cell.split()[0]) for cell in (scores, gains)]
    assert shown == pytest.approx([after, after - before], abs=0.051)

    assert main([*command.split(), "--steps", "3"]) == 0
    assert (capsys.readouterr().out, (out / "departures.jsonl").read_bytes()) == (printed, kept)
