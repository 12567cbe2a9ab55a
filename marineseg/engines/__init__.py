"""One interface to a trained model, with a class for each runtime."""
