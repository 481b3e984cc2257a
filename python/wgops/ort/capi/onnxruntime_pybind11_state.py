"""ONNX Runtime's exceptions, where programs import them from, as those that wgops raises."""

from wgops import DeviceError

InvalidArgument = InvalidGraph = InvalidProtobuf = NotImplemented = ValueError
EPFail = Fail = RuntimeException = DeviceError
NoSuchFile = FileNotFoundError
