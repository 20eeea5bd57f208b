# All that a hub may do in the cluster. Whoever makes pods can read their namespace's Secrets, so keep nothing else here.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: hubbub
rules:
  - apiGroups: ['']
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, delete, deletecollection]
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create, delete, deletecollection]
  - apiGroups: ['']
    resources: [pods/exec, pods/attach]
    verbs: [create, get]
  # To say why a pod does not start.
  - apiGroups: ['']
    resources: [events]
    verbs: [list]
  # To see that no policy lets agents out.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
