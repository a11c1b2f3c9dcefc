from migrator import Reach, Report, StepReport

REPORT = Report(
    "orders", "dev", "plan", "planned", Reach.STATE, steps=[StepReport("apply", "Apply", "terraform.apply")]
)
