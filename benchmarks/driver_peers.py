"""The peers of drivers.py, run in their own environment: PEER IN.parquet OUT.parquet."""

import sys
from operator import itemgetter

import numpy as np
import pandas as pd

MISSING = -9999


def hamon_evaporation(temperature, latitude):
    """Potential evaporation in mm a day, from the temperature and the length of the day."""
    declination = 0.409 * np.sin(2 * np.pi * temperature.index.day_of_year / 365 - 1.39)
    hours = 24 / np.pi * np.arccos(-np.tan(np.radians(latitude)) * np.tan(declination))
    return (np.asarray(hours) / 12) ** 2 * np.exp(temperature / 16)


def by_pastas(well):
    """Fit a linear and a nonlinear recharge model, and keep the one that fits better."""
    import pastas

    pastas.set_log_level("ERROR")
    head, evaporation = well["head"].dropna(), hamon_evaporation(well["temp"], 47)
    plain, with_noise, span = [], [], {"tmin": well.index[0], "tmax": well.index[-1]}
    for recharge in (pastas.rch.Linear(), pastas.rch.FlexModel(snow=True)):
        model = pastas.Model(head)
        pastas.RechargeModel(
            model, well["precip"], evaporation, pastas.Gamma(), recharge=recharge, temp=well["temp"]
        )
        model.solve(report=False)
        plain.append((model.residuals().std(), model.simulate(**span)))
        # With a noise model the fit follows the changes, which suits a bridge across a gap.
        pastas.ArNoiseModel(model)
        model.solve(initial=False, report=False)
        with_noise.append((model.noise().std(), model.simulate(**span)))
    simulated, following = (min(each, key=itemgetter(0))[1] for each in (plain, with_noise))
    residuals = (well["head"] - following).interpolate(limit_direction="both")
    return pd.DataFrame({"pastas": simulated, "pastas, residuals bridged": following + residuals})


def by_hesseflux(tower):
    """Marginal distribution sampling, with its default thresholds."""
    import hesseflux

    table = tower.rename(columns={"Rg": "SW_IN", "Tair": "TA"})
    (flux,) = set(table) - {"SW_IN", "TA", "VPD"}
    filled, _ = hesseflux.gapfill(table.fillna(MISSING), flag=table.isna().astype(int))
    return filled[flux].where(filled[flux] != MISSING).to_frame("hesseflux")


if __name__ == "__main__":
    peer, source, target = sys.argv[1:]
    fill = {"pastas": by_pastas, "hesseflux": by_hesseflux}[peer]
    fill(pd.read_parquet(source).astype(float)).to_parquet(target)
