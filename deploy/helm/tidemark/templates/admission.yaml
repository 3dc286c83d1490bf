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
    - expression: "!('yunikorn.apache.org/user.info' in variables.setAnnotations) || variables.trusted"
      reason: Forbidden
      message: yunikorn.apache.org/user.info cannot be checked; use tidemark.dev/user and tidemark.dev/groups
    # The core writes its stamps in the binding, which does not pass here.
    - expression: >-
        (variables.setAnnotations + variables.oldAnnotations.filter(k, !(k in variables.newAnnotations))).all(k,
          !k.startsWith('tidemark.dev/charged-') && (k != 'tidemark.dev/marks' || request.userInfo.username == '{{ $signaler }}'))
        || variables.trusted
      reason: Forbidden
      message: tidemark.dev/charged-* and tidemark.dev/marks are written only by Tidemark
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
  validations:
    - expression: "'tidemark.dev/buffer' in (object == null ? oldObject : object).metadata.?labels.orValue({})"
      reason: Forbidden
      message: the autoscale-signaler creates and deletes only placeholders
    - expression: >-
        object == null || object.spec.?serviceAccountName.orValue('default') == 'default'
        && object.spec.?volumes.orValue([]).all(v, !has(v.secret) && v.?projected.?sources.orValue([]).all(s, !has(s.secret)))
        && (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
          !has(c.envFrom) && c.?env.orValue([]).all(e, !e.?valueFrom.?secretKeyRef.hasValue()))
      reason: Forbidden
      message: a placeholder uses no Secret and no ServiceAccount
    - expression: >-
        object == null || !object.spec.?hostPID.orValue(false) && object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
        && (object.spec.containers + object.spec.?initContainers.orValue([])).all(c,
          !c.?securityContext.?privileged.orValue(false) && size(c.?securityContext.?capabilities.?add.orValue([])) == 0)
      reason: Forbidden
      message: a placeholder has no way into its node
{{- range list "accounts" "placeholders" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "tidemark.clusterMetadata" (list $ .) }}
spec:
  policyName: tidemark-{{ . }}
  validationActions: [Deny]
{{- end }}
{{- end }}
