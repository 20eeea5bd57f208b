# No connection in or out. An agent reaches the hub through a tunnel that the hub opens by the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: hubbub-agents
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
