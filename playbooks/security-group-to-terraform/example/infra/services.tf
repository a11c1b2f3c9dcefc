resource "aws_security_group" "cart" {
  name   = "cart"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 8080
    to_port     = 8080
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}

resource "aws_security_group" "catalog" {
  name   = "catalog"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 8080
    to_port     = 8080
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}

resource "aws_security_group" "checkout" {
  name   = "checkout"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 8443
    to_port     = 8443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}

resource "aws_security_group" "orders" {
  name   = "orders"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 8443
    to_port     = 8443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}

resource "aws_security_group" "payments" {
  name   = "payments"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 8443
    to_port     = 8443
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}

resource "aws_security_group" "search" {
  name   = "search"
  vpc_id = aws_vpc.shop.id

  ingress {
    description = "Load balancer"
    from_port   = 9200
    to_port     = 9200
    protocol    = "tcp"
    cidr_blocks = ["10.0.0.0/24"]
  }
}
