"""The lifecycle node."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from zb_perception.errors import ZbError
from zb_perception.inference.ensemble import Ensemble
from zb_perception.io.images import read_photo
from zb_perception.pipeline import Pipeline
from zb_perception.placement import Placement
from zb_perception.ros.camera_input import CameraInput
from zb_perception.ros.diagnostics import Monitor
from zb_perception.ros.locator import Locator
from zb_perception.ros.publishers import Publishers
from zb_perception.ros.settings import LIVE, Settings
from zb_perception.ros.target_inputs import listen_to_planner, listen_to_sensors
from zb_perception.ros.target_publishers import TargetPublishers
from zb_perception.ros.worker import Worker

_DIAGNOSE_EVERY_SECONDS = 0.25


class PerceptionNode(LifecycleNode):
    """Configuring loads the model and makes the publishers. Activating subscribes and starts the threads."""

    def __init__(self) -> None:
        super().__init__("zb_perception")
        self.failure = ""
        """Why the last attempt to configure failed."""
        self._models: Ensemble | None = None
        self._worker: Worker | None = None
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
                self.get_logger().warning(f"unknown parameter {name}; known are {', '.join(values)}")
        return Settings.parse(values, source="parameter")

    def _change_settings(self, parameters: list[Parameter]) -> SetParametersResult:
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
        if self._worker is not None:
            self._worker.input_timeout = settings.input_timeout
        self.settings = settings
        return SetParametersResult(successful=True)

    def _load(self) -> None:
        """Load the models, and run them once so that the first frame is as quick as the rest."""
        settings = self.settings
        self_mask = read_photo(Path(settings.self_mask).expanduser()).max(2) > 127 if settings.self_mask else None
        models = Ensemble(settings.model, settings.backend, settings.precision)
        models.set_score_threshold(settings.threshold)
        models(np.zeros((64, 64, 3), np.uint8))
        self._models, self._pipeline = models, Pipeline(settings, self_mask)
        self._results, self._targets = Publishers(self), TargetPublishers(self, settings.target_frame)
        for part in (models, self._results, self._targets):
            self._configured.callback(part.close)
        listen_to_planner(self, self._pipeline, self._configured)
        self.get_logger().info(f"model {settings.model or 'starter'} ({', '.join(models.classes)}) on {models.backend}")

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
        settings, placement = self.settings, Placement(self.settings, self.resolve_topic_name("image"))
        locator = Locator(self._pipeline, placement, self._targets, self.get_logger())
        self._active.callback(locator.stop)
        self._worker = Worker(self._models, self._results, locator, self.get_logger(), settings.input_timeout)
        self._active.callback(self._worker.stop)
        camera = CameraInput(self, "image", self._worker.offer, self._steady)
        self._active.callback(camera.close)
        tf = bool(settings.world_frame or settings.target_frame)
        depth = listen_to_sensors(self, placement, self._steady, self._active, tf=tf)
        self._monitor = Monitor(self._worker, camera, locator, depth)
        self.get_logger().info(f"listening on {camera.topic}")
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState | None = None) -> TransitionCallbackReturn:
        self._active.close()
        self._worker = self._monitor = None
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
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(message)
