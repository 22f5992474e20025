"""The dialog in Qt 5 or 6. It only draws, and passes events to the controller."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from scribblematte_plugin import drawing, form
from scribblematte_plugin.controller import LEFT, MIDDLE, Controller
from scribblematte_plugin.krita.qt import QtCore, QtGui, QtWidgets
from scribblematte_plugin.settings import CHOICES, SWITCHES

Qt = QtCore.Qt


def tell(parent: Any, message: str) -> None:
    box = QtWidgets.QMessageBox(
        QtWidgets.QMessageBox.Icon.Information, form.TITLE, message, parent=parent
    )
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.exec()


class Dialog(QtWidgets.QDialog):
    def __init__(self, controller: Controller, parent: Any = None) -> None:
        super().__init__(parent)
        self.controller = controller
        self.widgets: dict[str, Any] = {}
        self.setters: dict[str, Callable[[Any], Any]] = {}
        self.updating = False
        self.setWindowTitle(form.TITLE)
        self.resize(*form.SIZE)
        self.canvas = Canvas(controller)
        self.hint, self.notice = _text(), _text()
        self.bar = QtWidgets.QProgressBar(textVisible=False, maximumWidth=150, maximumHeight=8)
        cancel = QtWidgets.QPushButton("Cancel", autoDefault=False, clicked=self.reject)
        footer = _row(self.hint, self.bar, cancel, self._button("apply", "Apply", "Enter"))
        footer.setStretch(0, 1)
        self.widgets["apply"].setDefault(True)
        grid = QtWidgets.QGridLayout(self)
        grid.addLayout(self._toolbar(), 0, 0, 1, 2)
        grid.addWidget(self.canvas, 1, 0)
        grid.addLayout(self._panel(), 1, 1)
        grid.addLayout(footer, 2, 0, 1, 2)
        grid.setColumnStretch(0, 1)
        grid.setRowStretch(1, 1)
        for widget in self.widgets.values():
            widget.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # a click leaves the keys to the canvas
        self.canvas.setFocus()
        self.timer = QtCore.QTimer(self, interval=form.TICK_MILLISECONDS, timeout=self._tick)
        self.timer.start()

    def _toolbar(self) -> Any:
        row = _row(
            *(self._button(name, *words) for name, words in (form.TOOLS | form.ACTIONS).items())
        )
        for name in form.TOOLS:
            size, density = QtCore.QSize(*drawing.SWATCH), self.devicePixelRatioF()
            icon = _drawn(drawing.swatch(name), size, density)
            self.widgets[name].setIcon(QtGui.QIcon(icon))
            self.widgets[name].setIconSize(size)
            self.widgets[name].setCheckable(True)
        row.addStretch()
        return row

    def _button(self, name: str, label: str, tip: str) -> Any:
        button = self.widgets[name] = QtWidgets.QPushButton(label, toolTip=tip, autoDefault=False)
        button.clicked.connect(lambda: self._act(name))
        return button

    def _panel(self) -> Any:
        advanced = self._controls(form.ADVANCED)
        advanced.hide()
        toggle = QtWidgets.QToolButton(text="Advanced", checkable=True, autoRaise=True)
        toggle.toggled.connect(advanced.setVisible)
        tips = QtWidgets.QLabel(form.HELP, enabled=False)
        panel = QtWidgets.QVBoxLayout()
        for widget in (self._controls(form.PANEL), toggle, advanced, tips, self.notice):
            panel.addWidget(widget)
        panel.addStretch()
        return panel

    def _controls(self, names: tuple[str, ...]) -> Any:
        holder = QtWidgets.QWidget()
        rows = QtWidgets.QFormLayout(holder)
        rows.setContentsMargins(0, 0, 0, 0)
        for name in names:
            rows.addRow(form.LABELS.get(name, ""), self._control(name))
        return holder

    def _control(self, name: str) -> Any:
        def report(value: Any) -> None:
            if not self.updating:
                self.controller.set(name, value)

        if name in SWITCHES:
            box = self.widgets[name] = QtWidgets.QCheckBox(SWITCHES[name], toggled=report)
            self.setters[name] = box.setChecked
            return box
        if name in CHOICES:
            choices = self.controller.choices(name)
            combo = self.widgets[name] = QtWidgets.QComboBox()
            combo.addItems(choices.values())
            combo.currentIndexChanged.connect(lambda index: report(list(choices)[index]))
            self.setters[name] = lambda value: combo.setCurrentIndex(list(choices).index(value))
            return combo
        slider = self.widgets[name] = QtWidgets.QSlider(Qt.Orientation.Horizontal)
        slider.setRange(*form.RANGES[name])
        number = QtWidgets.QLabel(str(slider.value()), minimumWidth=28)
        slider.valueChanged.connect(lambda value: number.setText(str(value)))
        slider.valueChanged.connect(report)
        self.setters[name] = lambda value: slider.setValue(round(value))
        return _row(slider, number)

    def _act(self, name: str) -> None:
        self.controller.act(name)
        self._update()

    def event(self, event: Any) -> bool:
        kind = QtCore.QEvent.Type
        if event.type() == kind.WindowDeactivate:
            self.controller.lose_focus()
        elif event.type() in (kind.KeyPress, kind.KeyRelease) and event.key() < 128:
            down, held = event.type() == kind.KeyPress, event.modifiers()
            ctrl = bool(held & Qt.KeyboardModifier.ControlModifier)
            shift = bool(held & Qt.KeyboardModifier.ShiftModifier)
            if (event.isAutoRepeat() and not down) or self.controller.key(
                chr(event.key()), down, ctrl, shift
            ):
                return True
        return super().event(event)

    def reject(self) -> None:
        if self.controller.stop_applying():
            return
        ask, yes = QtWidgets.QMessageBox.question, QtWidgets.QMessageBox.StandardButton.Yes
        if not self.controller.unsaved or ask(self, "Lose the strokes?", form.DISCARD) == yes:
            self.timer.stop()
            super().reject()

    def _tick(self) -> None:
        self.timer.stop()  # Krita runs its event loop while it waits for its image
        try:
            if self.controller.tick():
                self._update()
        finally:
            self.accept() if self.controller.applied else self.timer.start()

    def _update(self) -> None:
        controller, self.updating = self.controller, True
        for name, widget in self.widgets.items():
            widget.setEnabled(controller.enabled(name))
            if name in form.TOOLS:
                widget.setChecked(name == controller.tool)
            elif name in self.setters:
                self.setters[name](getattr(controller.settings, name))
        self.updating = False
        self.hint.setText(controller.hint)
        self.notice.setText(controller.notice)
        progress = controller.progress
        self.bar.setVisible(progress is not None)
        self.bar.setMaximum(100 if progress else 0)
        self.bar.setValue(round(100 * (progress or 0)))
        self.canvas.update()


class Canvas(QtWidgets.QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__(
            mouseTracking=True, minimumWidth=320, focusPolicy=Qt.FocusPolicy.StrongFocus
        )
        self.controller = controller

    def resizeEvent(self, event: Any) -> None:
        self.controller.resize(self.width(), self.height(), self.devicePixelRatioF())

    def mousePressEvent(self, event: Any) -> None:
        self.controller.press(
            *_place(event), LEFT if event.button() == Qt.MouseButton.LeftButton else MIDDLE
        )

    def mouseMoveEvent(self, event: Any) -> None:
        self.controller.move(*_place(event))

    def mouseReleaseEvent(self, event: Any) -> None:
        self.controller.release(*_place(event))

    def leaveEvent(self, event: Any) -> None:
        self.controller.leave()

    def wheelEvent(self, event: Any) -> None:
        self.controller.scroll(*_place(event), event.angleDelta().y() / 120)

    def paintEvent(self, event: Any) -> None:
        shapes = self.controller.drawing()
        with QtGui.QPainter(self) as painter:
            painter.fillRect(self.rect(), QtGui.QColor.fromRgbF(*drawing.SURROUND))
            if frame := shapes.frame:
                image = QtGui.QImage(
                    frame.data, frame.width, frame.height, QtGui.QImage.Format.Format_RGB32
                )
                painter.setRenderHint(
                    QtGui.QPainter.RenderHint.SmoothPixmapTransform, shapes.smooth
                )
                painter.drawImage(QtCore.QRectF(*shapes.rect), image)
            painter.setOpacity(drawing.INK_OPACITY)
            painter.drawPixmap(0, 0, _drawn(shapes.ink, self.size(), self.devicePixelRatioF()))
            painter.setOpacity(1)
            _draw_lines(painter, shapes.guides)


def _place(event: Any) -> tuple[float, float]:
    point = event.position() if hasattr(event, "position") else event.localPos()
    return point.x(), point.y()


def _drawn(lines: list[drawing.Line], size: Any, density: float) -> Any:
    sheet = QtGui.QPixmap(size * density)
    sheet.setDevicePixelRatio(density)
    sheet.fill(Qt.GlobalColor.transparent)
    with QtGui.QPainter(sheet) as painter:
        _draw_lines(painter, lines)
    return sheet


def _draw_lines(painter: Any, lines: list[drawing.Line]) -> None:
    modes = QtGui.QPainter.CompositionMode
    painter.setRenderHint(QtGui.QPainter.RenderHint.Antialiasing)
    for line in lines:
        colour = QtGui.QColor.fromRgbF(*(line.colour or drawing.BLACK))
        pen = QtGui.QPen(
            colour,
            line.width,
            Qt.PenStyle.SolidLine,
            Qt.PenCapStyle.RoundCap,
            Qt.PenJoinStyle.RoundJoin,
        )
        if line.dashes:
            pen.setDashPattern([length / line.width for length in line.dashes])
        painter.setPen(pen)
        painter.setCompositionMode(
            modes.CompositionMode_SourceOver if line.colour else modes.CompositionMode_Clear
        )
        painter.drawPolyline(QtGui.QPolygonF([QtCore.QPointF(*point) for point in line.points]))


def _text() -> Any:
    label = QtWidgets.QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return label


def _row(*widgets: Any) -> Any:
    row = QtWidgets.QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget)
    return row
