from types import SimpleNamespace

import pytest
import torch

from mmseg_polyp.engine import SmallFirstHook


@pytest.mark.parametrize("iteration, expected_shape", [(2, (3, 8, 16)), (3, (3, 32, 32))])
def test_images_are_downsampled_only_in_the_first_iterations(iteration, expected_shape):
    data_batch = dict(inputs=[torch.zeros(3, 32, 32, dtype=torch.uint8)] * 2)
    runner = SimpleNamespace(iter=iteration, max_iters=12)
    SmallFirstHook(size=(16, 8), share=0.25).before_train_iter(runner, 0, data_batch)
    assert [image.shape for image in data_batch["inputs"]] == [expected_shape] * 2
