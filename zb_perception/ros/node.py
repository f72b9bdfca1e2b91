"""The lifecycle node."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from zb_perception.common.timings import Timings
from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.io.camera_presets import camera_preset
from zb_perception.pipeline.parameter_file import NODE_NAME
from zb_perception.pipeline.settings import LIVE, Settings
from zb_perception.pipeline.stages import MaskStage, StageContext, TargetStage, load
from zb_perception.pipeline.synchronizer import FrameSynchronizer
from zb_perception.pipeline.unknown_parameters import UnknownParameters, describe_unknown
from zb_perception.pipeline.watchdog import Watchdog
from zb_perception.ros.arguments import GivenParameters
from zb_perception.ros.camera_input import CameraInput, input_topics
from zb_perception.ros.diagnostics import Monitor
from zb_perception.ros.mask_thread import MaskThread
from zb_perception.ros.publishers import Publishers
from zb_perception.ros.tap import Tap
from zb_perception.ros.target_inputs import listen_to_planner, listen_to_sensors
from zb_perception.ros.target_thread import TargetThread

# With the default input_timeout, diagnostics so turn stale within a second.
_DIAGNOSE_EVERY_SECONDS = 0.2


class PerceptionNode(LifecycleNode):
    """Configuring loads the model and makes the publishers. Activating subscribes and starts the threads."""

    def __init__(self, given: GivenParameters) -> None:
        # rclpy refuses an unknown parameter without naming it, so that is left to `_change_settings`.
        super().__init__(NODE_NAME, allow_undeclared_parameters=True)
        values = given.values_for(self.get_fully_qualified_name())
        self.failure = ""
        """Why the last attempt to configure failed."""
        self._models: Ensemble | None = None
        self._target_thread: TargetThread | None = None
        self._unknown = UnknownParameters(values)
        self._monitor: Monitor | None = None
        self._configured, self._active = ExitStack(), ExitStack()
        self.settings = self._declare_settings(values)
        self.add_on_set_parameters_callback(self._change_settings)
        for service in self.services:
            if service.srv_type is ChangeState:
                service.callback = partial(self._change_state, service.callback)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # Simulated time stands still when a bag ends, which is just when diagnostics must turn stale.
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(_DIAGNOSE_EVERY_SECONDS, self._diagnose, clock=self._steady)

    def _declare_settings(self, values: dict[str, Any]) -> Settings:
        """Declare the node's parameters, with the `values` that were given at the start."""
        for name in self._unknown.names:
            self.get_logger().warning(describe_unknown(name))
        settings = Settings.parse({k: v for k, v in values.items() if k in Settings.model_fields}, source="parameter")
        for name, field in Settings.model_fields.items():
            # With static typing ROS would refuse `score_threshold: 1` for not being a double.
            descriptor = ParameterDescriptor(description=field.description, dynamic_typing=True)
            self.declare_parameter(name, getattr(settings, name), descriptor, ignore_override=True)
        return settings

    def _change_settings(self, parameters: list[Parameter]) -> SetParametersResult:
        if unknown := [parameter.name for parameter in parameters if not self.has_parameter(parameter.name)]:
            return SetParametersResult(successful=False, reason=describe_unknown(unknown[0]))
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
        self._unknown.correct(changes)
        if self._target_thread is not None:
            self._target_thread.watchdog.timeout = settings.input_timeout
            self._target_thread.stage.veto = self._unknown.veto
        return SetParametersResult(successful=True)

    def _load(self) -> None:
        models, self._pipeline = load(self.settings)
        self._configured.callback(models.close)
        self._tap = Tap(self, self.settings, self._configured)
        self._pipeline.on_failure = self._tap.on_failure
        self._models, self._results = models, Publishers(self, self._tap.recorder)
        self._configured.callback(self._results.close)
        listen_to_planner(self, self._tap, self._pipeline, self._results, self._configured)
        name = self.settings.model or "starter"
        self.get_logger().info(f"model {name} ({', '.join(models.classes)}) on {models.backend}")
        if models.gpu_fault:
            self.get_logger().warning(f"the NVIDIA GPU is not used: {models.gpu_fault}")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            self._load()
        except Exception as error:  # rclpy would swallow it.
            self._configured.close()
            self.failure = str(error) if isinstance(error, ZbError) else repr(error)
            return TransitionCallbackReturn.FAILURE
        self.failure = ""
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._models is not None
        settings, synchronizer = self.settings, FrameSynchronizer(self.settings)
        context = StageContext(self._pipeline, synchronizer, Watchdog(settings.input_timeout), self._results, Timings())
        targets = TargetStage(settings.target_frame, context)
        targets.veto = self._unknown.veto
        self._target_thread = target_thread = TargetThread(targets, self.get_logger())
        mask_thread = MaskThread(MaskStage(self._models, context), target_thread, self.get_logger())
        # The targets are withdrawn first, since the mask thread may be long in the back end.
        self._active.callback(mask_thread.stop)
        self._active.callback(target_thread.stop)
        images = input_topics(self, "image", camera_preset(settings.camera_preset))
        camera = CameraInput(self, images, self._tap.images(mask_thread.offer), self._steady)
        self._active.callback(camera.close)
        depth = listen_to_sensors(self, self._tap, synchronizer, settings, self._steady, self._active)
        self._monitor = Monitor(mask_thread, camera, target_thread, depth)
        self.get_logger().info(f"listening on {camera.candidates}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        self._active.close()
        self._target_thread = self._monitor = None
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        self.on_deactivate()
        self._configured.close()
        self._models = None
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_cleanup

    def _change_state(self, handler: Callable[[Any, Any], Any], request: Any, response: Any) -> Any:
        """Call rclpy's handler, which up to Jazzy raises on a transition that the state does not allow."""
        try:
            return handler(request, response)
        except RuntimeError as error:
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
        if self._unknown.misspelt:
            status.level = max(status.level, DiagnosticStatus.WARN)
            status.values.append(KeyValue(key="misspelt_parameters", value=", ".join(self._unknown.misspelt.values())))
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
