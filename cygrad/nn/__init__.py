"""Layers, losses and the functions behind them."""
