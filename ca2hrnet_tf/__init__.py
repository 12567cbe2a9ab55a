"""CA2HRNet: HRNet with combined attention and efficient channel attention, for ships."""

from blocks_tf.cbam import ChannelAttention
from ca2hrnet_tf.coordinate_attention import CoordinateAttention
from ca2hrnet_tf.eca import EfficientChannelAttention
from ca2hrnet_tf.lite import CA2HRNetLite
from ca2hrnet_tf.model import CA2HRNet
from ca2hrnet_tf.spatial_attention import MultiKernelSpatialAttention
from ca2hrnet_tf.squeeze_excitation import SqueezeExcitation
from ca2hrnet_tf.weight_fusion import AdaptiveWeightFusion

__all__ = [
    "AdaptiveWeightFusion",
    "CA2HRNet",
    "CA2HRNetLite",
    "ChannelAttention",
    "CoordinateAttention",
    "EfficientChannelAttention",
    "MultiKernelSpatialAttention",
    "SqueezeExcitation",
]
