"""Other imputers, each as a process that reads a long table and writes a filled one."""

import argparse

import numpy as np
import pandas as pd

WINDOW = 36


def saits(values):
    import torch
    from pypots.imputation import SAITS

    torch.manual_seed(0)
    steps, stations = values.shape
    mean, spread = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    padded = np.pad(
        (values - mean) / spread, ((0, -steps % WINDOW), (0, 0)), constant_values=np.nan
    )
    windows = {"X": padded.reshape(-1, WINDOW, stations).astype(np.float32)}
    model = SAITS(
        n_steps=WINDOW,
        n_features=stations,
        n_layers=2,
        d_model=256,
        n_heads=4,
        d_k=64,
        d_v=64,
        d_ffn=128,
        dropout=0.1,
        epochs=100,
        device="cpu",
        verbose=False,
    )
    model.fit(windows)
    return model.impute(windows).reshape(-1, stations)[:steps] * spread + mean


def iterative(values):
    from sklearn.experimental import enable_iterative_imputer  # noqa: F401
    from sklearn.impute import IterativeImputer

    return IterativeImputer(random_state=0).fit_transform(values)


if __name__ == "__main__":
    methods = {"saits": saits, "iterative": iterative}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=methods)
    parser.add_argument("readings")
    parser.add_argument("output")
    arguments = parser.parse_args()
    long = pd.read_parquet(arguments.readings)
    wide = long.pivot(index="time", columns="station", values="pm25").asfreq("h")
    filled = pd.DataFrame(methods[arguments.method](wide.to_numpy()), wide.index, wide.columns)
    filled.stack().rename("value").reset_index().to_parquet(arguments.output)
