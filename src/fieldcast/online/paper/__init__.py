"""The functional dynamic Boltzmann machine (Kajino, IJCAI 2017) and its three baselines."""
