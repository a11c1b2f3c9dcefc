resource "aws_security_group" "orders" {
  name   = "orders"
  vpc_id = aws_vpc.shop.id
}

resource "aws_iam_role" "orders" {
  name = "orders-execution"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRole"
      Principal = { Service = "ecs-tasks.amazonaws.com" }
    }]
  })
}

resource "aws_ecs_task_definition" "orders" {
  family                   = "orders"
  requires_compatibilities = ["FARGATE"]
  network_mode             = "awsvpc"
  cpu                      = 256
  memory                   = 512
  execution_role_arn       = aws_iam_role.orders.arn

  container_definitions = jsonencode([{
    name         = "orders"
    image        = "shop/orders:1.3.0"
    essential    = true
    portMappings = [{ containerPort = 8080, hostPort = 8080, protocol = "tcp" }]
    environment = [
      { name = "DB_PASSWORD", value = "made-up-for-the-example" },
      { name = "GATEWAY", value = var.payment_gateway },
      { name = "GREETING", value = "Thank you, {{customer}}!" },
      { name = "LOG_LEVEL", value = "info" },
    ]
  }])
}

resource "aws_ecs_service" "orders" {
  name            = "orders"
  cluster         = aws_ecs_cluster.shop.id
  task_definition = aws_ecs_task_definition.orders.arn
  desired_count   = 2 # autoscaling takes it from here
  launch_type     = "FARGATE"
  tags            = { Team = "checkout" }

  network_configuration {
    subnets         = [aws_subnet.private.id]
    security_groups = [aws_security_group.orders.id]
  }
}

resource "aws_appautoscaling_target" "orders" {
  service_namespace  = "ecs"
  scalable_dimension = "ecs:service:DesiredCount"
  resource_id        = "service/${aws_ecs_cluster.shop.name}/${aws_ecs_service.orders.name}"
  min_capacity       = 2
  max_capacity       = 20
}

resource "aws_cloudwatch_metric_alarm" "orders_cpu" {
  alarm_name          = "orders-cpu"
  namespace           = "AWS/ECS"
  metric_name         = "CPUUtilization"
  statistic           = "Average"
  comparison_operator = "GreaterThanThreshold"
  threshold           = 85
  period              = 60
  evaluation_periods  = 3

  dimensions = {
    ClusterName = aws_ecs_cluster.shop.name
    ServiceName = aws_ecs_service.orders.name
  }
}

output "orders_service_arn" {
  value = aws_ecs_service.orders.id
}

output "orders_family" {
  value = aws_ecs_task_definition.orders.family
}
