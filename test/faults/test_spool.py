import os

from attx_ros import spool as spooling
from attx_ros.frame import Frame, frame_key, info_of_key
from attx_ros.record import FrameRecord
from attx_ros.spool import Spool


def frame(number):
    data = bytes([number]) * 1000
    return Frame(info_of_key(frame_key("left_wing", number, data)), data)


def test_files_emptied_by_a_power_cut_become_failed_frames(tmp_path):
    spool = Spool(tmp_path)
    kept = [spool.keep(frame(number)) for number in (1, 2, 3)]
    spool.finish(FrameRecord(info=kept[0].info, model="m", threshold=0.5))
    spool.close()
    for path in (*tmp_path.glob("*.record"), min(tmp_path.glob("*.frame"))):
        path.write_bytes(b"")
    left = list(Spool(tmp_path).unprocessed())
    assert [each.info.key for each in left] == [each.info.key for each in kept]
    assert [each.info.failed for each in left] == [f"damaged in {tmp_path}"] * 2 + [""]


def test_a_disk_that_is_gone_costs_bounded_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(spooling, "MEMORY_BYTES", 2500)
    spool = Spool(tmp_path / "spool")
    os.rmdir(tmp_path / "spool")  # noqa: PTH106
    kept = [spool.keep(frame(number)) for number in (1, 2, 3)]
    assert [len(each.data) for each in kept] == [1000, 1000, 0]
    assert kept[2].info.failed == f"dropped: {tmp_path}/spool: No such file or directory"
