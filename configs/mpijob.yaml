# resnet50 on 2 workers with 16 emulated H100s each, for Kubeflow's MPI operator. docs/containers.md explains it.
# Set the image, the two claims and the number of files, and then: kubectl apply -f mpijob.yaml
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: feedbench
spec:
  slotsPerWorker: 16
  launcherCreationPolicy: WaitForWorkersReady
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 0
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          containers:
            - name: launcher
              image: &image feedbench:latest
              command: [bash, -ec]
              args:
                - |
                  # Each job has new workers, whose keys nobody knows yet.
                  printf 'StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n' >/etc/ssh/ssh_config
                  job=(-w resnet50 -g h100 --hostfile /etc/mpi/hostfile)
                  job+=(-p dataset.data_folder=/data/resnet50 dataset.num_files_train=5115)
                  feedbench datagen "${job[@]}" -n 32
                  feedbench run "${job[@]}" -r /results/resnet50
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: feedbench-results}
    Worker:
      replicas: 2
      template:
        spec:
          # Two workers on one node would share its network and its page cache.
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      training.kubeflow.org/job-name: feedbench
                      training.kubeflow.org/job-role: worker
          containers:
            - name: worker
              image: *image
              # The operator mounts the ssh keys with modes that sshd would refuse.
              command: [sh, -ec, ssh-keygen -A && exec /usr/sbin/sshd -D -e -o StrictModes=no]
              readinessProbe:
                tcpSocket: {port: 22}
              # There is no limit on CPU, which would hold back the readers.
              resources:
                requests: {cpu: "8", memory: 16Gi}
              volumeMounts:
                - {name: data, mountPath: /data}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            # The storage under test. The claim must be ReadWriteMany.
            - name: data
              persistentVolumeClaim: {claimName: feedbench-data}
            # A container's own 64 MiB are too few for MPI with many ranks.
            - name: shared-memory
              emptyDir: {medium: Memory}
