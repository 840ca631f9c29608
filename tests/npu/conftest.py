import torch

# The 910 and 310P start in the other mode, where torch_npu's own ops take the old aclop path.
torch.npu.set_compile_mode(jit_compile=False)
