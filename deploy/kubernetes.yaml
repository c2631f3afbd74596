# agentmem as a sidecar of an agent's pod, on Kubernetes 1.29 or newer. See docs/deploy.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: agent
spec:
  # Each pod has a SQLite file of its own. To share one memory among pods, use PostgreSQL.
  replicas: 1
  serviceName: agent
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      automountServiceAccountToken: false
      # Or a Service named agentmem would set AGENTMEM_PORT to "tcp://...".
      enableServiceLinks: false
      securityContext:
        fsGroup: 10001
        # Or every start would open the database's private files to the group.
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}

      initContainers:
        - name: agentmem
          image: registry.example.com/agentmem:yours
          # This makes it a sidecar: started before the agent, and stopped after it.
          restartPolicy: Always
          env:
            - {name: AGENTMEM_BACKUP_DIR, value: /backups}
          ports:
            - {name: agentmem, containerPort: 8422}
          startupProbe:
            httpGet: {path: /ready, port: agentmem}
            periodSeconds: 2
            # Five minutes, for the migration of a large database.
            failureThreshold: 150
          # /health leaves the database out, since a restart would not bring that back.
          livenessProbe:
            httpGet: {path: /health, port: agentmem}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: agentmem}
            timeoutSeconds: 5
          resources:
            # About 210 MB when idle, and 450 MB with 100,000 memories.
            requests: {cpu: 100m, memory: 512Mi}
            # No CPU limit: embedding comes in bursts, and throttling it would stall searches too.
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: backups, mountPath: /backups}
            - {name: tmp, mountPath: /tmp}

      containers:
        - name: agent
          image: registry.example.com/your-agent:yours
          env:
            - {name: AGENTMEM_URL, value: "http://127.0.0.1:8422"}
            # The agent waits for this secret while the sidecar runs, so the key can be made there.
            - name: AGENTMEM_API_KEY
              valueFrom:
                secretKeyRef: {name: agentmem, key: key}

      volumes:
        - {name: tmp, emptyDir: {}}

  volumeClaimTemplates:
    # Block storage: SQLite's write-ahead log does not work over NFS.
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
    # Seven copies of the database, and room for the next.
    - metadata: {name: backups}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
---
# Gives the pod a name to be scraped by: agent-0.agent.
apiVersion: v1
kind: Service
metadata:
  name: agent
spec:
  clusterIP: None
  selector: {app: agent}
  ports:
    - {name: agentmem, port: 8422}
