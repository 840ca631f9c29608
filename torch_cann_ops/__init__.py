from torch_cann_ops._ops import flip, slice_v2, strided_slice
