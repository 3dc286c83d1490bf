{{- if .Values.admissionPolicy.enabled }}
{{- $signaler := printf "system:serviceaccount:%s:tidemark-autoscale-signaler" .Release.Namespace }}
{{- $routed := toJson (default list .Values.routing.namespaces) }}
# No such resource exists. The policy below asks who holds this permission.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "tidemark.clusterMetadata" (list . "trusted") }}
rules:
  - {apiGroups: [tidemark.dev], resources: [accounts], verbs: [assign]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "tidemark.clusterMetadata" (list . "trusted") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tidemark-trusted}
subjects:
  {{- range list "cronjob" "daemon-set" "deployment" "job" "replicaset" "replication" "statefulset" }}
  - {kind: ServiceAccount, name: {{ . }}-controller, namespace: kube-system}
  {{- end }}
  {{- range prepend (default list .Values.admissionPolicy.trustedUsers) "system:kube-controller-manager" }}
  - {apiGroup: rbac.authorization.k8s.io, kind: User, name: {{ quote . }}}
  {{- end }}
  {{- range .Values.admissionPolicy.trustedGroups }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
---
# Templates are checked too, or a trusted controller would make the pod that a tenant may not.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "tidemark.clusterMetadata" (list . "accounts") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods, pods/status, replicationcontrollers], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: not-another-schedulers-pod
      expression: request.resource.resource != 'pods' || object.spec.schedulerName == 'tidemark'
  variables:
    # The pod or its template, after and before. One that is not Tidemark's counts as empty,
    # so a claim that was made under another scheduler is checked when the scheduler is changed.
    {{- range $when, $object := dict "new" "object" "old" "oldObject" }}
    - name: {{ $when }}Pods
      expression: >-
        [dyn({{ $object }})].filter(o, o != null)
        .map(o, request.resource.resource == 'pods' ? o : request.resource.resource == 'cronjobs' ? o.spec.jobTemplate.spec.template : o.spec.template)
        .filter(p, p.spec.schedulerName == 'tidemark' || request.namespace in {{ $routed }})
    {{- range list "labels" "annotations" }}
    - name: {{ $when }}{{ title . }}
      expression: "variables.{{ $when }}Pods[?0].?metadata.?{{ . }}.orValue({})"
    {{- end }}
    {{- end }}
    {{- range list "Labels" "Annotations" }}
    - name: set{{ . }}
      expression: variables.new{{ . }}.filter(k, !(k in variables.old{{ . }}) || variables.old{{ . }}[k] != variables.new{{ . }}[k])
    {{- end }}
    {{- range list "Labels" "Annotations" }}
    - name: edited{{ . }}
      expression: variables.set{{ . }} + variables.old{{ . }}.filter(k, !(k in variables.new{{ . }}))
    {{- end }}
    - name: trusted
      expression: authorizer.group('tidemark.dev').resource('accounts').check('assign').allowed()
  validations:
    - expression: >-
        ['tidemark.dev/user', 'hub.jupyter.org/username'].all(k,
          (!(k in variables.setLabels) || variables.newLabels[k] == request.userInfo.username) &&
          (!(k in variables.setAnnotations) || variables.newAnnotations[k] == request.userInfo.username))
        || variables.trusted
      reason: Forbidden
      message: tidemark.dev/user and hub.jupyter.org/username may name only yourself; a hub must be in the chart's admissionPolicy.trustedUsers
    - expression: >-
        !('tidemark.dev/groups' in variables.setAnnotations)
        || variables.newAnnotations['tidemark.dev/groups'].split(',').all(g, g.trim() == '' || g.trim() in request.userInfo.groups)
        || variables.trusted
      reason: Forbidden
      message: tidemark.dev/groups may name only groups that you are in
    # CEL reads no JSON, so only the form that YuniKorn writes passes. With no escapes, every quote in it is a delimiter.
    - expression: >-
        !('yunikorn.apache.org/user.info' in variables.setAnnotations)
        || [string(variables.newAnnotations['yunikorn.apache.org/user.info'])].all(info, size(info) <= 16384
          && info.matches(r'^\{"user":"[^"\\]*"(,"groups":\["[^"\\]*"(,"[^"\\]*")*\])?\}$')
          && info.split('"')[3] == request.userInfo.username
          && info.split('"groups":["')[?1].optMap(rest, rest.substring(0, size(rest) - 3).split('","')).orValue([]).all(g, g in request.userInfo.groups))
        || variables.trusted
      reason: Forbidden
      message: >-
        yunikorn.apache.org/user.info may name only yourself and groups that you are in, in the form that YuniKorn writes.
        YuniKorn puts it in a workload's pod template for whoever creates that. Remove it in the edit that sets schedulerName,
        and add the annotations tidemark.dev/user and tidemark.dev/groups to be charged as yourself
    # The policy tidemark-creator writes this one, where it is installed. Its stamp must not come off a pod either.
    - expression: >-
        !('tidemark.dev/creator' in variables.editedAnnotations)
        || variables.newAnnotations[?'tidemark.dev/creator'].orValue(request.userInfo.username) == request.userInfo.username
          && (request.resource.resource != 'pods' || request.operation == 'CREATE')
        || variables.trusted
      reason: Forbidden
      message: tidemark.dev/creator may name only yourself, and cannot change on a pod
    # No default role may write a pod's status, but one with every right in a namespace may. Anyone may drop the condition.
    - expression: >-
        request.resource.resource != 'pods' || request.operation == 'CREATE'
        || object.?status.?conditions.orValue([]).all(c, c.type != 'tidemark.dev/Promoted' || c in oldObject.?status.?conditions.orValue([]))
        || authorizer.group('tidemark.dev').resource('asks').check('promote').allowed()
      reason: Forbidden
      message: the condition tidemark.dev/Promoted is written only by those with a ClusterRoleBinding to tidemark-promoter
    # The core writes its stamps in the binding, which does not pass here.
    - expression: >-
        variables.editedAnnotations.all(k,
          !k.startsWith('tidemark.dev/charged-') && k != 'tidemark.dev/bound-as-gang' && (!(k in ['tidemark.dev/marks', 'tidemark.dev/reasons', 'tidemark.dev/last-denied-by']) || request.userInfo.username == '{{ $signaler }}'))
        || variables.trusted
      reason: Forbidden
      message: tidemark.dev/charged-*, tidemark.dev/bound-as-gang, tidemark.dev/marks, tidemark.dev/reasons and tidemark.dev/last-denied-by are written only by Tidemark
    # A running pod could otherwise join a gang to be a dearer victim, or have quota kept for members that it makes up.
    - expression: >-
        request.resource.resource != 'pods' || !variables.oldPods.exists(p, p.spec.?nodeName.orValue('') != '')
        || (variables.editedLabels + variables.editedAnnotations).all(k,
          !k.startsWith('tidemark.dev/gang') && !k.startsWith('kueue.x-k8s.io/pod-group-') && !k.startsWith('kueue.x-k8s.io/podset-')
          && !(k in [
            'scheduling.x-k8s.io/pod-group', 'scheduling.k8s.io/group-name', 'scheduling.volcano.sh/group-name', 'volcano.sh/task-spec',
            'pod-group-name', 'kai.scheduler/subgroup-name', 'kueue.x-k8s.io/managed',
            'yunikorn.apache.org/task-group-name', 'yunikorn.apache.org/task-groups', 'yunikorn.apache.org/schedulingPolicyParameters',
            'leaderworkerset.sigs.k8s.io/name', 'leaderworkerset.sigs.k8s.io/group-index', 'leaderworkerset.sigs.k8s.io/worker-index',
            'leaderworkerset.sigs.k8s.io/template-revision-hash', 'leaderworkerset.sigs.k8s.io/size'])
          && !(k in ['yunikorn.apache.org/app-id', 'applicationId', 'spark-app-selector']
            && ('yunikorn.apache.org/task-group-name' in variables.oldAnnotations || 'yunikorn.apache.org/task-groups' in variables.oldAnnotations)))
        || variables.trusted
      reason: Forbidden
      message: the labels and annotations that declare a pod's gang cannot change once it is bound
    # Such a pod would preempt any notebook at once.
    - expression: >-
        !variables.newPods.exists(p, p.spec.?priorityClassName.orValue('').startsWith('system-'))
        || variables.oldPods.exists(p, p.spec.?priorityClassName.orValue('').startsWith('system-'))
        || variables.trusted
      reason: Forbidden
      message: the system-* PriorityClasses are not for tenants' pods under Tidemark
---
# Whoever creates pods in a namespace could otherwise use its Secrets and its ServiceAccounts.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "tidemark.clusterMetadata" (list . "placeholders") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, DELETE]}
  matchConditions:
    - name: the-signaler
      expression: request.userInfo.username == '{{ $signaler }}'
  variables:
    - name: containers
      expression: (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, dyn(c))
  validations:
    - expression: "'tidemark.dev/buffer' in (object == null ? oldObject : object).metadata.?labels.orValue({})"
      reason: Forbidden
      message: the autoscale-signaler creates and deletes only placeholders
    - expression: >-
        object == null || object.spec.?serviceAccountName.orValue('default') == 'default'
        && object.spec.?volumes.orValue([]).all(v, !has(v.secret) && v.?projected.?sources.orValue([]).all(s, !has(s.secret)))
        && variables.containers.all(c, !has(c.envFrom) && c.?env.orValue([]).all(e, !e.?valueFrom.?secretKeyRef.hasValue()))
      reason: Forbidden
      message: a placeholder uses no Secret and no ServiceAccount
    # Its labels and its priority would give it the traffic and the rank of Tidemark's own pods.
    - expression: >-
        object == null || !('app.kubernetes.io/name' in object.metadata.?labels.orValue({}))
        && object.spec.?priority.orValue(0) < 1000000000
      reason: Forbidden
      message: a placeholder does not pose as one of Tidemark's services
    # From here on it is restricted Pod Security, less the exceptions that no placeholder needs.
    - expression: >-
        object == null || !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) && !object.spec.?hostIPC.orValue(false)
        && object.spec.?volumes.orValue([]).all(v, has(v.emptyDir) || has(v.configMap) || has(v.downwardAPI) || has(v.projected) || has(v.secret))
        && size(object.spec.?securityContext.?sysctls.orValue([])) == 0
        && variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0)
          && [c.?livenessProbe, c.?readinessProbe, c.?startupProbe, c.?lifecycle.?postStart, c.?lifecycle.?preStop].all(h,
            h.?httpGet.?host.orValue('') == '' && h.?tcpSocket.?host.orValue('') == ''))
      reason: Forbidden
      message: a placeholder has no way into its node
    - expression: >-
        object == null || variables.containers.all(c,
          !c.?securityContext.?privileged.orValue(false) && !c.?securityContext.?allowPrivilegeEscalation.orValue(true)
          && 'ALL' in c.?securityContext.?capabilities.?drop.orValue([]) && size(c.?securityContext.?capabilities.?add.orValue([])) == 0
          && c.?securityContext.?procMount.orValue('Default') == 'Default'
          && c.?securityContext.?runAsNonRoot.or(object.spec.?securityContext.?runAsNonRoot).hasValue()
          && c.?securityContext.?seccompProfile.or(object.spec.?securityContext.?seccompProfile).hasValue())
        && (variables.containers + [dyn(object.spec)]).map(c, c.?securityContext).all(s,
          s.?runAsNonRoot.orValue(true) && s.?runAsUser.orValue(1) != 0 && !s.?windowsOptions.?hostProcess.orValue(false)
          && s.?seccompProfile.?type.orValue('') != 'Unconfined' && s.?appArmorProfile.?type.orValue('') != 'Unconfined'
          && s.?seLinuxOptions.?user.orValue('') == '' && s.?seLinuxOptions.?role.orValue('') == ''
          && s.?seLinuxOptions.?type.orValue('') in ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'])
        && object.metadata.?annotations.orValue({}).all(k,
          !k.startsWith('container.apparmor.security.beta.kubernetes.io/') || object.metadata.annotations[k] != 'unconfined')
      reason: Forbidden
      message: a placeholder has no way into its node, and no privilege that restricted Pod Security denies
---
# Nobody is exempt, since controllers and hubs make pods for others.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "tidemark.clusterMetadata" (list . "priority") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ .Release.Namespace | quote }}]}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
      - {apiGroups: [""], apiVersions: [v1], resources: [replicationcontrollers], operations: [CREATE, UPDATE]}
      - {apiGroups: [apps], apiVersions: [v1], resources: [deployments, replicasets, statefulsets, daemonsets], operations: [CREATE, UPDATE]}
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs, cronjobs], operations: [CREATE, UPDATE]}
  variables:
    {{- range $when, $object := dict "new" "object" "old" "oldObject" }}
    - name: {{ $when }}Uses
      expression: >-
        [dyn({{ $object }})].filter(o, o != null)
        .map(o, request.resource.resource == 'pods' ? o : request.resource.resource == 'cronjobs' ? o.spec.jobTemplate.spec.template : o.spec.template)
        .exists(p, p.spec.?priorityClassName.orValue('') == 'tidemark-services')
    {{- end }}
  validations:
    - expression: "!variables.newUses || variables.oldUses"
      reason: Forbidden
      message: the PriorityClass tidemark-services is only for Tidemark's own pods
{{- range list "accounts" "placeholders" "priority" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "tidemark.clusterMetadata" (list $ .) }}
spec:
  policyName: tidemark-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
