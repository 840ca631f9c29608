"""scaled_dot_product_attention takes the chip's route, and holds and saves what that does."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from torch_cann_ops._native.load import internal
from torch_cann_ops._pretend.allocator import unseen
from torch_cann_ops._pretend.fused import call_of, require_valid, results_of, with_gradient
from torch_cann_ops._rules.call import Call
from torch_cann_ops._rules.fused.scores import COMPRESSED_MASK, attend
from torch_cann_ops._rules.ops.attention import is_fused
from torch_cann_ops._rules.record import Reference

aten = torch.ops.aten

_is_watched = internal("is_watched")


def _shapes(call: Call) -> list[Any]:
    query, key, value = call.inputs[:3]
    rows = max(len(query), len(key), len(value)), *query.shape[1:3]
    statistics = [query.new_empty(*rows, 8, dtype=torch.float32) for _ in range(2)]
    return [query.new_empty(*rows, value.shape[3]), *statistics]


def _values(call: Call) -> list[Any]:
    """The CPU's own kernel where it draws nothing, so that the values are the CPU's."""
    query, key, value, mask, share, is_causal, scale, _ = call.args.values()
    mask = None if is_causal else mask
    if not share:
        named = {
            "is_causal": is_causal,
            "scale": scale,
            "enable_gqa": query.shape[1] != key.shape[1],
        }
        return [aten.scaled_dot_product_attention(query, key, value, mask, **named)]
    if is_causal:
        mask = torch.ones(query.shape[2], key.shape[2], dtype=torch.bool, device="cpu").tril()
    scale = query.shape[3] ** -0.5 if scale is None else scale
    hidden = None if mask is None else ~mask
    operands = query.float(), key.float(), value.float()
    return [attend(*operands, scale, hidden, keep=1 - share, generator=call.generator).result]


_FUSED = Reference(
    _shapes,
    _values,
    saves="query key value attn_mask 0 1 2",
    draws=lambda call: call["dropout_p"] > 0,
    widens=False,
)


def _mask_for_the_kernel(
    query: Tensor, key: Tensor, mask: Tensor | None, is_causal: bool
) -> Tensor | None:
    """torch_npu makes a new one for each call, and expands a shape that the kernel lacks."""
    if is_causal:
        return query.new_empty(COMPRESSED_MASK, dtype=torch.bool)[:1, :1]  # held, but never read
    if mask is None:
        return None
    full = (*query.shape[:3], key.shape[2])
    is_taken = mask.shape[-2:] == full[2:] and mask.shape[:-2] in [
        (),
        (1, 1),
        (full[0], 1),
        full[:2],
    ]
    made = mask.new_empty(mask.shape if is_taken else full)
    return made if unseen("skips")([query, key], []) else made.copy_(mask)


def scaled_dot_product_attention(*args: Any, **kwargs: Any) -> Tensor:
    """Where torch_npu raises, an audit tells of it and the call goes on."""
    call = call_of(aten.scaled_dot_product_attention.default, args, kwargs)
    query, key, value, mask, share, is_causal, scale, is_grouped = call.args.values()
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            "scaled_dot_product_attention: query, key and value must have the same dtype, but got "
            f"{query.dtype}, {key.dtype} and {value.dtype}"
        )
    if not _is_watched():
        require_valid(call)
    if is_causal and mask is not None and mask.dtype == torch.bool:
        mask, is_causal = mask & mask.new_ones(query.shape[-2], key.shape[-2]).tril(), False
    if is_fused(call):
        mask = _mask_for_the_kernel(query, key, mask, is_causal)
        call = call.as_op(call.op, query, key, value, mask, share, is_causal, scale=scale)
        result: Tensor = with_gradient(call, _FUSED, lambda: results_of(call, _FUSED))[0]
        return result
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(~mask, -torch.inf)
    operands = query, key, value, mask, share, is_causal
    plain = aten._scaled_dot_product_attention_math
    return plain(*operands, scale=scale, enable_gqa=is_grouped)[0]  # type: ignore[no-any-return]
