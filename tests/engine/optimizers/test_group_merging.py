import torch

from mmseg_polyp.engine.optimizers.group_merging import merge_groups_during_steps


def build_optimizer():
    """Return an AdamW with four groups, two learning rates and fixed gradients."""
    groups = []
    for index in range(4):
        parameter = torch.nn.Parameter(torch.ones(3))
        parameter.grad = torch.arange(3.0) - index
        groups.append(dict(params=[parameter], lr=0.1 * (1 + index % 2)))
    return torch.optim.AdamW(groups, fused=True)


def test_merged_step_has_the_same_result_and_state():
    optimizer, reference = build_optimizer(), build_optimizer()
    merge_groups_during_steps(optimizer)
    for stepped in (optimizer, reference, optimizer, reference):
        stepped.step()
        stepped.param_groups[0]["lr"] *= 0.5
    torch.testing.assert_close(optimizer.state_dict(), reference.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(optimizer.param_groups, reference.param_groups, atol=0, rtol=0)


def test_step_sees_one_group_per_setting():
    optimizer, group_sizes = build_optimizer(), []
    merge_groups_during_steps(optimizer)
    optimizer.step(lambda: group_sizes.extend(len(g["params"]) for g in optimizer.param_groups))
    assert group_sizes == [2, 2]
