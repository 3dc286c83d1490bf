// What the pages read of the API's answers. The Go package api defines them.

type Resources = Record<string, number>;

interface List<Item> { items: Item[]; total: number }

interface Status {
  view: { stale: boolean; reason?: string; asOf?: string };
  version: string;
  asks: Record<string, number>;
  running: number;
  activeUsers: number;
}

interface Pool {
  pool: string;
  condition: string;
  message?: string;
  size: number;
  max?: number;
  joining: number;
  cores: number;
  nextNodeDue?: string;
}

interface WarmBuffer {
  name: string;
  seat: Resources;
  wanted: number;
  warm: number;
  why: string;
  due?: string;
  problem?: string;
  next?: { start: string; seats: number };
}

interface Share { used?: Resources; granted?: Resources; running: number; waiting: number }

interface Queue extends Share { name: string; parent?: string; guaranteed?: Resources; max?: Resources }

interface Ask { pod: { namespace: string; name: string; uid: string }; queue: string; user: string; priority: number; requests: Resources; gang?: string }

interface Signal { ask: Ask; charges?: Resources; reason: string; message?: string; since: string; created?: string }

interface Asks extends List<Signal> { reasons: Record<string, number>; folded?: Record<string, number>; next?: number }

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
  pod?: Ask["pod"];
  message?: string;
  needs?: Resources;
  lacks?: Resources;
  kept?: Resources;
  domain?: string;
  stopsAt?: string;
}

interface Explanation extends Ask {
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
