import pytest

from tests.migrate.programs import random_module, touched
from tests.migrate.support import migrate

SEEDS_IN_A_TEST = 100


@pytest.mark.parametrize("first", range(0, 400, SEEDS_IN_A_TEST))
def test_every_load_touches_the_same_addresses(first, tmp_path):
    path = tmp_path / "random.py"
    for seed in range(first, first + SEEDS_IN_A_TEST):
        path.write_text(original := random_module(seed))
        result = migrate(path)
        assert result.exit_code == 0, f"seed {seed}\n{result.output}\n{original}"
        migrated = path.read_text()
        for program, flag in (((0, 0, 0), True), ((1, 1, 0), False), ((2, 3, 1), True), ((0, 1, 2), False)):
            expected = touched(original, program, flag, has_block_pointers=True)
            assert touched(migrated, program, flag, has_block_pointers=False) == expected, f"{original}\n{migrated}"
