import torch

from tests import fake_cann

if fake_cann.ACTIVE:
    # The 910 and 310P start in the other mode, where torch_npu's own ops take the old aclop path.
    torch.npu.set_compile_mode(jit_compile=False)
