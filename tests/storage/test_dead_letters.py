import json

from cfstream.events.batch import Rejection
from cfstream.storage.dead_letters import DeadLetters


def test_the_files_stay_bounded_and_keep_the_newest(tmp_path):
    letters, number = DeadLetters(tmp_path, limit=2000), 0
    for count in (1, 5, 300, 2, 17, 9, 40, 3):
        letters.write("s", [Rejection(f"line {number + at}", "a\nb") for at in range(1, count + 1)])
        number += count
        assert all(path.stat().st_size <= 2000 for path in tmp_path.iterdir())
        assert json.loads(letters.path.read_text().splitlines()[-1])["place"] == f"line {number}"
    assert len(list(tmp_path.iterdir())) == 2
