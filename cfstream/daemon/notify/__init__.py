"""Messages to the webhook and to Kafka."""
