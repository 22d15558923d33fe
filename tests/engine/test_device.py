"""The PyTorch path, on its CPU device and on a GPU if there is one."""

import pickle

import numpy as np
import pytest
from naive import TEXTBOOK, blobs
from sources import source_of

from affinitas import AffinityPropagation, preference_path
from affinitas.runtime import extras
from affinitas.search.placement import on_device


def test_a_missing_extra_names_its_install_command():
    with pytest.raises(ImportError, match=r'pip install "\.\[gpu\]"'):
        extras.require("a_module_that_is_not_there", "gpu", "This")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    torch = pytest.importorskip("torch")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return torch.device(request.param)


@pytest.mark.parametrize("d", [3, 40])
@pytest.mark.parametrize(
    "options", [{}, TEXTBOOK, {"affinity": "cosine", "n_clusters": 5}], ids=str
)
def test_a_device_gives_the_cpus_result(device, d, options):
    import torch

    X = blobs(1500, 6, d, spread=2).astype("f4")
    X[:3] *= 1e6
    expected = AffinityPropagation(**options).fit(X)
    tensor = torch.tensor(X, device=device, requires_grad=True)
    with torch.autocast(device.type, dtype=torch.bfloat16):
        model = AffinityPropagation(device=device, **options).fit(tensor)
        np.testing.assert_array_equal(model.predict(tensor), expected.labels_)
    np.testing.assert_array_equal(model.cluster_centers_indices_, expected.cluster_centers_indices_)
    assert (model.preference_, model.n_iter_) == (expected.preference_, expected.n_iter_)


def test_a_gpu_that_is_not_there():
    pytest.importorskip("torch")
    with pytest.raises(ValueError, match="CUDA GPU"):
        AffinityPropagation(device="cuda:99").fit(blobs(20))
    with pytest.raises(ValueError, match="device must be"):
        AffinityPropagation(device="graphics").fit(blobs(20))
    with pytest.raises(ValueError, match="device must be"):
        AffinityPropagation(device="mps").fit(blobs(20))


@pytest.mark.parametrize(
    ("X", "count"), [(blobs(30, 3, 40), 50), (np.eye(60), 3)], ids=["few columns", "ties"]
)
def test_a_device_finds_the_cpus_neighbours(device, X, count, monkeypatch):
    monkeypatch.setattr("affinitas.search.device._PASSED", 1000)
    source, rows = source_of("euclidean", X), np.arange(len(X))
    moved = pickle.loads(pickle.dumps(on_device(source, device)))
    (columns, values), expected = moved.nearest(rows, count), source.nearest(rows, count)
    np.testing.assert_array_equal(values, expected[1])
    np.testing.assert_array_equal(columns[values > -np.inf], expected[0][values > -np.inf])


def test_cuda_means_the_callers_gpu_on_every_thread(monkeypatch):
    torch = pytest.importorskip("torch")
    from affinitas.search.device import resolve

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 1)
    assert [resolve(name).index for name in ("cuda", "cuda:0")] == [1, 0]


def test_a_full_device_names_the_way_out(device, monkeypatch):
    import torch

    def full(*_, **__):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr(torch, "tensor", full)
    with pytest.raises(MemoryError, match="device='cpu'"):
        AffinityPropagation(device=device).fit(blobs(300, 3, 40))


def test_tensor_subclasses_and_tensor_preferences_are_read():
    torch = pytest.importorskip("torch")

    class Tracked(torch.Tensor):
        pass

    X = blobs(60)
    tracked = torch.tensor(X, requires_grad=True).as_subclass(Tracked)
    model = AffinityPropagation(preference=torch.tensor(-50.0)).fit(tracked)
    np.testing.assert_array_equal(model.labels_, AffinityPropagation(preference=-50).fit_predict(X))


def test_the_path_takes_a_device(device):
    X = blobs(300, 5, 20)
    moved = preference_path(X, device=device)
    np.testing.assert_array_equal(moved.net_similarity, preference_path(X).net_similarity)
