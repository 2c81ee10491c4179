apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: bulkhop
spec:
  scaleTargetRef: {name: bulkhop}
  minReplicaCount: 1 # with none, there would be no metrics to alert on
  maxReplicaCount: 4 # an outage of the engine also grows the queue, and takes it this far
  triggers:
    - type: rabbitmq
      metadata: {protocol: amqp, queueName: products, mode: QueueLength, value: "20000"}
      authenticationRef: {name: bulkhop}
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: bulkhop
spec:
  secretTargetRef:
    - {parameter: host, name: bulkhop, key: broker-url}
