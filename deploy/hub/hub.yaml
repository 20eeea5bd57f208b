apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  namespace: hubbub
spec:
  # SQLite needs a block device or a local disk, and not NFS.
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hub
  namespace: hubbub
spec:
  # One process holds the data folder.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app.kubernetes.io/name: hubbub }
  template:
    metadata:
      labels: { app.kubernetes.io/name: hubbub }
    spec:
      serviceAccountName: hubbub
      # A Service called "hub" would set HUB_PORT.
      enableServiceLinks: false
      # This gives the pod an init process.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: hub
          image: hubbub
          # The hub reads the .env of the folder that it starts in. The variables below go before that file's.
          workingDir: /settings
          env:
            - { name: AGENT_SANDBOX, value: kubernetes }
            - { name: AGENT_NAMESPACE, value: hubbub-agents }
            - { name: DATA_DIR, value: /data/hub }
            - { name: HUB_PORT, value: '7420' }
          ports:
            - { name: http, containerPort: 7420 }
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: settings, mountPath: /settings, readOnly: true }
            - { name: tmp, mountPath: /tmp }
            - { name: home, mountPath: /home/node }
      volumes:
        - name: data
          persistentVolumeClaim: { claimName: data }
        - name: settings
          secret: { secretName: settings, defaultMode: 288 } # 0440
        - name: tmp
          emptyDir: {}
        - name: home
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: hub
  namespace: hubbub
spec:
  selector: { app.kubernetes.io/name: hubbub }
  ports:
    - { name: http, port: 7420, targetPort: http }
