// What an import would do. Each part of it is worked out before anything is written.

export interface Plan {
  /** A line for each thing that comes. */
  carried: string[];
  /** A line for each that does not, with the reason. */
  left: string[];
}

export function joined(...plans: Plan[]): Plan {
  return { carried: plans.flatMap(({ carried }) => carried), left: [...new Set(plans.flatMap(({ left }) => left))] };
}
