// Code generated from schemas/sandwatch/v1 by "go generate". DO NOT EDIT.
// Every field is absent when it is empty. Times, durations, enums and 64-bit numbers are strings.

/** Each method's request and response. */
export type Methods = {
  "AccessService/GetCaller": [GetCallerRequest, GetCallerResponse];
  "AccessService/GetSignIn": [GetSignInRequest, GetSignInResponse];
  "HistoryService/Export": [ExportRequest, ExportResponse];
  "HistoryService/Replay": [ReplayRequest, ReplayResponse];
  "HistoryService/StreamTimeline": [StreamTimelineRequest, StreamTimelineResponse];
  "ProvisionService/CreateSandbox": [CreateSandboxRequest, CreateSandboxResponse];
  "ProvisionService/DeleteSandbox": [DeleteSandboxRequest, DeleteSandboxResponse];
  "SandboxService/CheckSandbox": [CheckSandboxRequest, CheckSandboxResponse];
  "SandboxService/GetPipeline": [GetPipelineRequest, GetPipelineResponse];
  "SandboxService/GetReport": [GetReportRequest, GetReportResponse];
  "SandboxService/GetSandbox": [GetSandboxRequest, GetSandboxResponse];
  "SandboxService/ListSandboxes": [ListSandboxesRequest, ListSandboxesResponse];
  "SandboxService/WaitSandbox": [WaitSandboxRequest, WaitSandboxResponse];
  "SandboxService/WatchSandboxes": [WatchSandboxesRequest, WatchSandboxesResponse];
  "SummaryService/GetSummary": [GetSummaryRequest, GetSummaryResponse];
};

export interface Advice {
  code?: string;
  text?: string;
  actor?: Actor;
  requests?: Record<string, string>;
  taints?: Taint[];
  pool?: string;
  general_text?: string;
}

export interface Attempt {
  number?: number;
  sandbox?: Sandbox;
  ids?: string[];
}

export interface BlockedInterval {
  since?: string;
  peak_at?: string;
  blocked?: Record<string, number>;
}

export interface Blocker {
  step?: string;
  pod?: string;
  role?: string;
  container?: string;
  reason?: string;
  since?: string;
  message?: string;
  total_nodes?: number;
  causes?: Cause[];
  advice?: Advice[];
  verdict?: Verdict;
  explanation?: string;
  actor?: Actor;
  image?: string;
  fit?: NodeFit;
  output?: string;
  output_restricted?: boolean;
  queue?: QueuePlace;
}

export interface Cause {
  code?: string;
  nodes?: number;
}

export interface CauseGroup {
  cause?: string;
  verdict?: Verdict;
  count?: number;
  workspaces?: number;
  example?: Sandbox;
  at?: string;
  any_cause_count?: number;
}

export interface CheckSandboxRequest {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
  spec?: SandboxSpec;
  manifest?: string;
  ignore_existing?: boolean;
}

export interface CheckSandboxResponse {
  sandbox?: Sandbox;
}

export interface ClusterAutoscaler {
  failed_launches?: Launch[];
  scaling_up?: boolean;
}

export interface CommonFactor {
  cause?: string;
  by?: string;
  key?: string;
  cluster?: string;
  sandboxes?: number;
  total?: number;
  others_started?: number;
  text?: string;
}

export interface CreateSandboxRequest {
  name?: string;
  workspace?: string;
  cluster?: string;
  request_id?: string;
  spec?: SandboxSpec;
}

export interface CreateSandboxResponse {
  key?: SandboxKey;
  attempt?: string;
}

export interface DeleteSandboxRequest {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
  attempt?: string;
  reason?: string;
}

export interface DeleteSandboxResponse {
  key?: SandboxKey;
  attempt?: string;
  no_provisioner?: boolean;
}

export interface Effect {
  position?: string;
  observed_at?: string;
  fact?: string;
  changes?: string[];
  sandbox?: Sandbox;
  attempt?: string;
}

export interface Estimate {
  median_seconds?: number;
  p90_seconds?: number;
  samples?: number;
  likely_to_time_out?: boolean;
}

export interface ExportRequest {
  scope?: Scope;
  since?: Moment;
  until?: Moment;
}

export interface ExportResponse {
  lines?: string;
  stale?: boolean;
  recording?: boolean;
  waiting?: boolean;
  withheld?: boolean;
}

export interface Filter {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
  blocked?: boolean;
  cause?: string;
  selector?: string;
  include_deleted?: boolean;
  verdict?: Verdict;
  search?: string;
  phase?: Phase;
  main_cause?: string;
  ended_before_ready_since?: string;
  query?: string;
  waited?: Waited;
}

export interface GetCallerRequest {
}

export interface GetCallerResponse {
  subject?: string;
  groups?: string[];
  operator?: boolean;
  workspaces?: WorkspaceRole[];
  expires_at?: string;
  groups_omitted?: boolean;
}

export interface GetPipelineRequest {
}

export interface GetPipelineResponse {
  healthy?: boolean;
  recording?: boolean;
  parts?: Part[];
}

export interface GetReportRequest {
  since?: string;
  until?: string;
  by?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
  selector?: string;
}

export interface GetReportResponse {
  groups?: ReportGroup[];
  omitted_groups?: number;
  total?: ReportGroup;
  since?: string;
  until?: string;
  by?: string;
  time_to_ready?: StepTimes[];
  in_common?: CommonFactor[];
  intervals?: BlockedInterval[];
  stale?: boolean;
  recording?: boolean;
  no_such_workspace?: boolean;
}

export interface GetSandboxRequest {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
}

export interface GetSandboxResponse {
  sandbox?: Sandbox;
}

export interface GetSignInRequest {
}

export interface GetSignInResponse {
  required?: boolean;
  static_tokens?: boolean;
  oidc?: OpenIDConnect;
  service_account_audiences?: string[];
}

export interface GetSummaryRequest {
  filter?: Filter;
  since?: string;
}

export interface GetSummaryResponse {
  total?: number;
  states?: StateCount[];
  stuck?: CauseGroup[];
  ended_before_ready?: CauseGroup[];
  time_to_ready?: TimeToReady;
  stale?: boolean;
  recording?: boolean;
  no_such_workspace?: boolean;
  in_common?: CommonFactor[];
}

export interface Image {
  container?: string;
  reference?: string;
  digest?: string;
}

export interface Interruption {
  cause?: string;
  message?: string;
  at?: string;
  explanation?: string;
}

export interface Launch {
  pool?: string;
  name?: string;
  stage?: LaunchStage;
  reason?: string;
  message?: string;
  created_at?: string;
  allocatable?: Record<string, string>;
}

export interface ListSandboxesRequest {
  filter?: Filter;
  page_size?: number;
  page_token?: string;
  include_page_info?: boolean;
}

export interface ListSandboxesResponse {
  sandboxes?: Sandbox[];
  next_page_token?: string;
  revision?: string;
  stale?: boolean;
  recording?: boolean;
  page_info?: PageInfo;
  no_such_workspace?: boolean;
}

export interface Moment {
  time?: string;
  position?: string;
}

export interface NodeFit {
  requests?: Record<string, string>;
  total_nodes?: number;
  groups?: NodeGroup[];
  omitted_nodes?: number;
  usage_known?: boolean;
  autoscaler?: boolean;
  nodes_unreadable?: boolean;
  ancillary?: Record<string, string>;
  unmet?: string[];
  most_nodes?: number;
  depends_on_pods?: boolean;
  too_large?: boolean;
  pools_known?: boolean;
  pools?: PoolFit[];
  provider_terms?: string[];
  launch?: Launch;
  cluster_autoscaler?: ClusterAutoscaler;
  pools_hidden?: boolean;
}

export interface NodeGroup {
  pool?: string;
  nodes?: number;
  unmatched?: string[];
  untolerated?: Taint[];
  unavailable?: boolean;
  allocatable?: Record<string, string>;
  free?: Record<string, string>;
  total_free?: Record<string, string>;
  has_room?: boolean;
  daemons?: Record<string, string>;
}

export interface OpenIDConnect {
  issuer?: string;
  client_id?: string;
  audience?: string;
  scopes?: string[];
  default_scopes?: boolean;
  public_client_secret?: string;
}

export interface PageInfo {
  total?: number;
  offset?: number;
  previous_page_token?: string;
}

export interface Part {
  name?: string;
  cluster?: string;
  healthy?: boolean;
  detail?: string;
  warnings?: string[];
  last_seen_at?: string;
}

export interface Percentiles {
  count?: number;
  median_seconds?: number;
  p95_seconds?: number;
}

export interface Pod {
  name?: string;
  role?: string;
  node?: string;
  ready?: boolean;
  deleted?: boolean;
  images?: Image[];
  steps?: Step[];
  restarts?: number;
}

export interface PoolFit {
  name?: string;
  unmatched?: string[];
  untolerated?: Taint[];
  names_resources?: boolean;
  ready?: string;
  reason?: string;
  message?: string;
  limits?: Record<string, string>;
  headroom?: Headroom;
  idle?: boolean;
  changed_at?: string;
  failed_launch?: Launch;
  shortage_at?: string;
}

export interface QueuePlace {
  name?: string;
  position?: number;
  approximate?: boolean;
}

export interface ReplayRequest {
  scope?: Scope;
  until?: Moment;
  attempts?: string[];
}

export interface ReplayResponse {
  effects?: Effect[];
  sandboxes?: Sandbox[];
  expired?: boolean;
  stale?: boolean;
  recording?: boolean;
  waiting?: boolean;
  last_position?: string;
}

export interface ReportGroup {
  key?: string;
  sandboxes?: number;
  waited_seconds?: number;
  recovered?: number;
  abandoned?: number;
  waiting?: number;
  cluster?: string;
}

export interface Sandbox {
  cluster?: string;
  workspace?: string;
  name?: string;
  platform?: string;
  revision?: string;
  phase?: Phase;
  verdict?: Verdict;
  scheduling?: Scheduling;
  steps?: Step[];
  blockers?: Blocker[];
  pods?: Pod[];
  stale?: boolean;
  recording?: boolean;
  namespace?: string;
  id?: string;
  attempt?: string;
  labels?: Record<string, string>;
  image?: string;
  created_at?: string;
  ready_at?: string;
  ended_at?: string;
  observed_at?: string;
  platform_deadline?: string;
  never_ready?: boolean;
  exit_code?: number;
  detail?: string;
  claim?: string;
  warm_pool?: string;
  activity?: string;
  interruption?: Interruption;
  estimate?: Estimate;
  unusually_long?: boolean;
  predicted?: boolean;
  not_checked?: string[];
}

export interface SandboxKey {
  cluster?: string;
  namespace?: string;
  id?: string;
}

export interface SandboxSpec {
  image?: string;
  cpu?: string;
  memory?: string;
  gpu?: number;
  template?: string;
  labels?: Record<string, string>;
  command?: string[];
}

export interface Scheduling {
  state?: SchedulingState;
  message?: string;
  since?: string;
}

export interface Scope {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
}

export interface StateCount {
  phase?: Phase;
  verdict?: Verdict;
  count?: number;
}

export interface Step {
  id?: string;
  state?: StepState;
  started_at?: string;
  finished_at?: string;
}

export interface StepTimes {
  step?: string;
  window?: Percentiles;
  before?: Percentiles;
}

export interface StreamTimelineRequest {
  scope?: Scope;
  follow?: boolean;
}

export interface StreamTimelineResponse {
  attempts?: Attempt[];
  entries?: TimelineEntry[];
  caught_up?: boolean;
  expired?: boolean;
  stale?: boolean;
  recording?: boolean;
  waiting?: boolean;
}

export interface Taint {
  key?: string;
  value?: string;
  effect?: string;
}

export interface TimeToReady {
  count?: number;
  median?: string;
  p95?: string;
}

export interface TimelineEntry {
  id?: string;
  attempt?: number;
  kind?: EntryKind;
  at?: string;
  position?: string;
  pod?: string;
  role?: string;
  container?: string;
  reason?: string;
  text?: string;
  warning?: boolean;
  count?: number;
  first_at?: string;
  last_at?: string;
  step?: string;
  took?: string;
  verdict?: Verdict;
  causes?: Cause[];
  phase?: Phase;
}

export interface WaitSandboxRequest {
  name?: string;
  workspace?: string;
  cluster?: string;
  namespace?: string;
  timeout_seconds?: number;
}

export interface WaitSandboxResponse {
  sandbox?: Sandbox;
  outcome?: WaitOutcome;
}

export interface Waited {
  since?: string;
  until?: string;
  cause?: string;
  image?: string;
  node?: string;
}

export interface WatchSandboxesRequest {
  filter?: Filter;
  after_revision?: string;
  keepalive_seconds?: number;
}

export interface WatchSandboxesResponse {
  snapshot?: boolean;
  sandboxes?: Sandbox[];
  removed?: SandboxKey[];
  revision?: string;
  stale?: boolean;
  recording?: boolean;
}

export interface WorkspaceRole {
  workspace?: string;
  role?: string;
}

export type Actor = "ACTOR_USER" | "ACTOR_OPERATOR";

export type EntryKind = "ENTRY_KIND_EVENT" | "ENTRY_KIND_OBJECT" | "ENTRY_KIND_STEP" | "ENTRY_KIND_BLOCKED" | "ENTRY_KIND_CLEARED" | "ENTRY_KIND_NEVER_CLEARED" | "ENTRY_KIND_PHASE";

export type Headroom = "HEADROOM_AMPLE" | "HEADROOM_SOME" | "HEADROOM_LITTLE" | "HEADROOM_NONE";

export type LaunchStage = "LAUNCH_STAGE_REQUESTED" | "LAUNCH_STAGE_LAUNCHED" | "LAUNCH_STAGE_REGISTERED";

export type Phase = "PHASE_PROVISIONING" | "PHASE_READY" | "PHASE_COMPLETED" | "PHASE_ERROR" | "PHASE_STOPPED" | "PHASE_DELETING" | "PHASE_DELETED";

export type SchedulingState = "SCHEDULING_STATE_WAITING" | "SCHEDULING_STATE_GATED" | "SCHEDULING_STATE_SCHEDULED";

export type StepState = "STEP_STATE_PENDING" | "STEP_STATE_ACTIVE" | "STEP_STATE_BLOCKED" | "STEP_STATE_DONE";

export type Verdict = "VERDICT_PROGRESSING" | "VERDICT_WAITING" | "VERDICT_UNKNOWN" | "VERDICT_NEEDS_ACTION";

export type WaitOutcome = "WAIT_OUTCOME_READY" | "WAIT_OUTCOME_COMPLETED" | "WAIT_OUTCOME_NEEDS_ACTION" | "WAIT_OUTCOME_FAILED" | "WAIT_OUTCOME_STOPPED" | "WAIT_OUTCOME_DELETED" | "WAIT_OUTCOME_TIMED_OUT";
