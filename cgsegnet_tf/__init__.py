"""CGSegNet: a CNN, a Transformer and HOG, fused across granularities, for infrared frames."""

from cgsegnet_tf.attention import PooledSelfAttention
from cgsegnet_tf.ga import GA
from cgsegnet_tf.hdf import HDF
from cgsegnet_tf.hog import HOG
from cgsegnet_tf.lite import CGSegNetLite
from cgsegnet_tf.mac import MAC
from cgsegnet_tf.model import CGSegNet

__all__ = ["GA", "HDF", "HOG", "MAC", "CGSegNet", "CGSegNetLite", "PooledSelfAttention"]
