"""Inputs that come by column: Parquet files and frames. Only `arrow` imports pyarrow at its top."""
