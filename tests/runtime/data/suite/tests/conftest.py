import torch

torch.cuda.set_device(0)


def pytest_addoption(parser):
    parser.addoption("--huge", action="store_true")
