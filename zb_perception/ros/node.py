"""The lifecycle node."""

from contextlib import ExitStack
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.io.camera_presets import camera_preset
from zb_perception.placement import Placement
from zb_perception.ros.camera_input import CameraInput, input_topics
from zb_perception.ros.diagnostics import Monitor
from zb_perception.ros.locator import Locator
from zb_perception.ros.publishers import Publishers
from zb_perception.ros.target_inputs import listen_to_planner, listen_to_sensors
from zb_perception.ros.worker import Worker
from zb_perception.settings import LIVE, Settings, intended_name, unknown_parameter
from zb_perception.stages import MaskStage, TargetStage, load
from zb_perception.targets.settings import TargetSettings
from zb_perception.timings import Timings

# With the default input_timeout, diagnostics so turn stale within a second.
_DIAGNOSE_EVERY_SECONDS = 0.2


class PerceptionNode(LifecycleNode):
    """Configuring loads the model and makes the publishers. Activating subscribes and starts the threads."""

    def __init__(self) -> None:
        # rclpy refuses an unknown parameter without naming it, so that is left to `_change_settings`.
        super().__init__("zb_perception", allow_undeclared_parameters=True)
        self.failure = ""
        """Why the last attempt to configure failed."""
        self._models: Ensemble | None = None
        self._locator: Locator | None = None
        self._misspelt: dict[str, str] = {}
        """Parameters that were probably meant, and the names that were given for them."""
        self._monitor: Monitor | None = None
        self._configured, self._active = ExitStack(), ExitStack()
        self.settings = self._declare_settings()
        self.add_on_set_parameters_callback(self._change_settings)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # Simulated time stands still when a bag ends, which is just when diagnostics must turn stale.
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_DIAGNOSE_EVERY_SECONDS, self._diagnose, clock=self._steady)

    def _declare_settings(self) -> Settings:
        values = {}
        for name, field in Settings.model_fields.items():
            # With static typing ROS would refuse `score_threshold: 1` for not being a double.
            descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
            values[name] = self.declare_parameter(name, field.default, descriptor).value
        for name in self._parameter_overrides:
            if not self.has_parameter(name) and not name.startswith("qos_overrides."):
                if meant := intended_name(name):
                    self._misspelt[meant] = name
                self.get_logger().warning(unknown_parameter(name))
        return Settings.parse(values, source="parameter")

    def _change_settings(self, parameters: list[Parameter]) -> SetParametersResult:
        if unknown := [parameter.name for parameter in parameters if not self.has_parameter(parameter.name)]:
            return SetParametersResult(successful=False, reason=unknown_parameter(unknown[0]))
        changes = {
            parameter.name: parameter.value for parameter in parameters if parameter.name in Settings.model_fields
        }
        try:
            settings = Settings.parse(self.settings.model_dump() | changes, source="parameter")
        except ZbError as error:
            return SetParametersResult(successful=False, reason=str(error))
        fixed = [name for name in changes if name not in LIVE and changes[name] != getattr(self.settings, name)]
        if self._models is not None:
            if fixed:
                return SetParametersResult(successful=False, reason=f"deactivate and clean up to change {fixed[0]}")
            self._models.set_score_threshold(settings.threshold)
            self._pipeline.settings = settings
        self.settings = settings
        self._misspelt = {meant: name for meant, name in self._misspelt.items() if meant not in changes}
        if self._locator is not None:
            self._locator.input_timeout, self._locator.stage.veto = settings.input_timeout, self._veto()
        return SetParametersResult(successful=True)

    def _veto(self) -> str:
        """A default must not stand in for a tool's size or a limit that the user believes to be set."""
        slips = [(name, meant) for meant, name in self._misspelt.items() if meant in TargetSettings.model_fields]
        return "; ".join(f"the parameter {name} is unknown; set {meant}" for name, meant in slips)

    def _load(self) -> None:
        models, self._pipeline = load(self.settings)
        self._configured.callback(models.close)
        self._models, self._results = models, Publishers(self)
        self._configured.callback(self._results.close)
        listen_to_planner(self, self._pipeline, self._configured)
        name = self.settings.model or "starter"
        self.get_logger().info(f"model {name} ({', '.join(models.classes)}) on {models.backend}")
        if models.gpu_fault:
            self.get_logger().warning(f"the NVIDIA GPU is not used: {models.gpu_fault}")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._load()
        except Exception as error:  # rclpy would swallow it.
            self.failure = str(error) if isinstance(error, ZbError) else repr(error)
            return TransitionCallbackReturn.FAILURE
        self.failure = ""
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._models is not None
        settings, placement = self.settings, Placement(self.settings)
        timings, parts = Timings(), (self._pipeline, placement, self._results)
        targets = TargetStage(*parts, settings.target_frame, timings)
        targets.veto = self._veto()
        self._locator = locator = Locator(targets, timings, self.get_logger(), settings.input_timeout)
        worker = Worker(MaskStage(self._models, *parts, timings), locator, self.get_logger())
        # The targets are withdrawn first, since the worker may be long in the back end.
        self._active.callback(worker.stop)
        self._active.callback(locator.stop)
        images = input_topics(self, "image", camera_preset(settings.camera_preset))
        camera = CameraInput(self, images, worker.offer, self._steady)
        self._active.callback(camera.close)
        depth = listen_to_sensors(self, placement, settings, self._steady, self._active)
        self._monitor = Monitor(worker, camera, locator, depth)
        self.get_logger().info(f"listening on {camera.candidates}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        self._active.close()
        self._locator = self._monitor = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        self.on_deactivate()
        self._configured.close()
        self._models = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def _LifecycleNodeMixin__on_change_state(self, request: Any, response: Any) -> Any:
        """rclpy's own handler raises on a transition that the state does not allow, which would end the process."""
        try:
            return super()._LifecycleNodeMixin__on_change_state(request, response)
        except rclpy_implementation.RCLError as error:
            self.get_logger().error(f"refused a lifecycle request: {error}")
            response.success = False
            return response

    def _diagnose(self) -> None:
        status: Any = DiagnosticStatus(name=self.get_fully_qualified_name(), hardware_id="none")
        if self._models is not None:
            status.hardware_id = self._models.backend
            status.values.append(KeyValue(key="backend", value=self._models.backend))
            status.values.append(KeyValue(key="model", value=self.settings.model or "starter"))
        if self._monitor is not None:
            self._monitor.fill(status)
        elif self.failure:
            status.level, status.message = DiagnosticStatus.ERROR, f"No output: {self.failure}."
        else:
            status.level, status.message = DiagnosticStatus.WARN, "No output: the node is not active."
        if self._models is not None and self._models.gpu_fault:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.message += f" The NVIDIA GPU is not used: {self._models.gpu_fault}."
        if self._misspelt:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.values.append(KeyValue(key="misspelt_parameters", value=", ".join(self._misspelt.values())))
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
