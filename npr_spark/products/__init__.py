"""Product lists from users' photos (Feng and Qian 2014). Start at `model.ProductModel`."""
