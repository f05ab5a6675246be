from cfstream import Monitor


def test_past_the_limit_a_note_warns_and_no_segment_is_dropped(monkeypatch):
    monkeypatch.setattr("cfstream.monitor.cohorts.notes._MOST_SEGMENT_COHORTS", 4)
    monitor, found = Monitor(threshold=0.5, segment_by="shop"), []
    for month in (1, 2, 3):
        for shop in "ab":
            monitor.update(score=0.9, label=1, shop=shop, time=f"2024-0{month}-05")
        (report,) = monitor.cohorts().monitors
        found.append([note for note in report.notes if "sized for" in note])
    assert found[:2] == [[], []]
    assert found[2][0].startswith("3 cohorts of 2 segments")
    assert [len(cohort.segments) for cohort in report.cohorts] == [2, 2, 2]
