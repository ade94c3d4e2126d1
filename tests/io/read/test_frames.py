"""Parquet in folders."""

from helpers import read
from sample_tables import LONG, assert_record


def test_a_partitioned_folder_is_a_table(tmp_path):
    LONG.to_parquet(tmp_path, partition_cols=["station"])
    assert_record(read(tmp_path))
