"""Generates cafe_sales.csv: two years of daily sales at an imaginary cafe."""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
days = pd.date_range("2024-01-01", "2025-12-14")
summer = -np.cos(2 * np.pi * (days.day_of_year.to_numpy() - 15) / 365)
growth = np.linspace(1, 1.25, len(days)) * np.exp(rng.normal(0, 0.006, len(days)).cumsum())
rates = {
    "coffee": 180 * (1 - 0.1 * summer) * np.array([1.05, 1.1, 1.1, 1.1, 1.2, 0.8, 0.6])[days.day_of_week],
    "cake": 45 * np.array([0.7, 0.7, 0.8, 0.8, 1.1, 1.7, 1.5])[days.day_of_week],
    "iced_tea": 40 * np.exp(0.8 * summer) * np.array([0.9, 0.9, 0.9, 0.9, 1.0, 1.3, 1.2])[days.day_of_week],
}
table = pd.DataFrame({"date": days, **{name: rng.poisson(rate * growth) for name, rate in rates.items()}})
table.to_csv(Path(__file__).with_name("cafe_sales.csv"), index=False)
