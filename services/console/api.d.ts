// What the pages read of the API's answers. The Go package api defines them.

type Resources = Record<string, number>;

type Query = Record<string, string | number>;

type Page = { offset: number; limit: number };

interface List<Item> { items: Item[]; total: number }

interface View { stale: boolean; reason?: string; asOf?: string }

interface Problem { code: string; message: string; fix?: string; failing?: boolean }

interface Pod { namespace: string; name: string; uid: string }

interface IdleGpuPod extends Pod { queue?: string; user?: string; gpus: number; idle: number; seconds: number; gpuSeconds: number }

interface Status {
  view: View;
  version: string;
  now: string;
  asks: Record<string, number>;
  placeholders?: Record<string, number>;
  running: number;
  activeUsers: number;
  problems: Problem[];
  idleGpus?: { held: number; measured: number; idle: number; pods: IdleGpuPod[] | null };
}

interface Pool {
  pool: string;
  condition: string;
  message?: string;
  size: number;
  max?: number;
  joining: number;
  marked: number;
  cores: number;
  bootMedianSeconds?: number;
  nextNodeDue?: string;
}

interface SeatWindow { warmFrom: string; start: string; end: string; seats: number; refilled?: boolean; taken?: number; event?: string }

interface WarmBuffer {
  name: string;
  pool?: string;
  seat: Resources;
  wanted: number;
  warm: number;
  marked: number;
  why: string;
  due?: string;
  problem?: string;
  open?: SeatWindow[];
  next?: SeatWindow;
  week: SeatWindow[];
}

interface Calendar { name: string; buffers: string[]; read: boolean; refreshSeconds?: number; failure?: string; failingSince?: string }

interface Share { used?: Resources; granted?: Resources; running: number; waiting: number; grants: number }

interface Standing extends Share { max?: Resources; maxApplications?: number; applications?: number; holders?: (Share & { user: string })[]; users: number }

interface Queue extends Standing { name: string; parent?: string; guaranteed?: Resources; full?: string[]; heldBy?: string; hold?: string; object?: string }

interface QueueObject { name: string; queue?: string; reason: string; message?: string }

interface Limit { queue: string; user?: string; group?: string }

interface Ask { pod: Pod; queue: string; user: string; priority: number; requests: Resources; gang?: string }

interface Waiting { ask: Ask; charges?: Resources; reason: string; why?: string; promoted?: string; since: string; created?: string }

interface Asks extends List<Waiting> { reasons: Record<string, number>; folded?: Record<string, number> }

interface Reserver extends Ask {
  since: string;
  early?: boolean;
  quota?: { limit: Limit; resource: string; amount: number }[];
  room?: { node: string; requests: Resources }[];
}

interface Preemption extends Ask { time: string; cause: string; by?: Pod }

interface Claim { namespace: string; name: string; state: string; classes?: string[]; summary: string }

interface Notebook {
  podUid?: string;
  source: string;
  user?: string;
  name?: string;
  status: string;
  why?: string;
  started?: string;
  idleSince?: string;
  stops?: string;
  dryRun?: boolean;
  warned?: boolean;
  extensions?: number;
  extendedUntil?: string;
}

interface Gang {
  namespace: string;
  name: string;
  form: string;
  phase: string;
  since: string;
  queue?: string;
  user?: string;
  size?: number;
  running: number;
  gated: number;
  waiting: number;
  succeeded: number;
  pod?: Pod;
  message?: string;
  why?: string;
  needs?: Resources;
  lacks?: Resources;
  kept?: Resources;
  domain?: string;
  stopsAt?: string;
}

interface Explanation extends Ask {
  view: View;
  promoted?: string;
  limit?: Standing & { limit: Limit; pods?: Pod[] };
  short?: string[];
  charges?: Resources;
  claims?: { summary: string }[];
  reason?: string;
  fate?: string;
  summary: string;
  details?: string[];
  help?: string[];
  timeline?: { time: string; what: string }[];
  traceId?: string;
  traceUrl?: string;
  incomplete?: string;
}

interface Sample { time: string; activeUsers: number; cores: Record<string, number> | null }

interface Usage extends List<Sample> { instanceTypes: string[] | null; stepSeconds: number }

interface Cull { time: string; user?: string; server?: string; cause: string; message: string; freed?: Resources }

interface BudgetUse { user?: string; usedHours?: number; leftHours?: number; state: string; lastKnown?: boolean }

interface Budget {
  name: string;
  queue: string;
  per: string;
  period?: string;
  end: string;
  renews: boolean;
  resource: string;
  hours: number;
  use: BudgetUse[];
  users?: number;
  spentUsers?: number;
}

interface Budgets extends List<Budget> { timezone: string; notes: string[] }
