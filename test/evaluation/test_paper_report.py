import json

from PIL import Image

from hidden_support_ros.cli.main import main


def test_the_report_has_every_figure_and_sound_references(request, tmp_path):
    data = ["--data", str(request.config.rootpath / "data"), "--split", "validation"]
    assert main(["evaluate", "--report", "--count", "1", *data, "--out", str(tmp_path)]) == 0
    for number in range(2, 9):
        assert f"(figure_{number}.png)" in (tmp_path / "report.md").read_text()
        with Image.open(tmp_path / f"figure_{number}.png") as figure:
            assert len(figure.getcolors(2**24)) > 50
    report = json.loads((tmp_path / "report.json").read_text())
    assert set(report["hard"]) == {"mujoco", "pybullet"}
    assert len(report["ablations"]) == 5
    hard = report["hard"]["mujoco"]
    assert set(hard) == {"parsed truth", "visible truth", "regression", "wgan", "paper", "full"}
    assert hard["parsed truth"]["mislabelled"]["value"] < 0.1
    assert hard["visible truth"]["pose_recall"]["value"] == 1
    assert hard["visible truth"]["hidden_count_ratio"]["value"] == 0

    # Frame folders round the depth, so the report agrees with them only by going through them too.
    alone = tmp_path / "alone"
    assert main(["evaluate", "--simulate", "hard", "--count", "1", *data, "--out", str(alone)]) == 0
    measures = json.loads((alone / "measures.json").read_text())["groups"]["hard"]["measures"]
    assert hard["full"] == {k: v for k, v in measures.items() if k != "next_view_reveals"}
