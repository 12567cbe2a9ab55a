"""The networks that the two papers compare with, one to a file. This file loads no Keras."""
