apiVersion: v1
kind: ServiceAccount
metadata:
  name: hubbub
  namespace: hubbub
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: hubbub
  namespace: hubbub-agents
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: hubbub
subjects:
  - kind: ServiceAccount
    name: hubbub
    namespace: hubbub
