const PATHS = {
  chevron: "M6 3.5 10.5 8 6 12.5",
  previous: "M10 3.5 5.5 8 10 12.5",
  arrow: "M3 8h10M9 4l4 4-4 4",
  close: "M4 4l8 8M12 4l-8 8",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5 14 14",
  warning: "M8 2 14.5 13.5h-13ZM8 6.5v3M8 11.5v.01",
  moon: "M13.5 9.5a5.75 5.75 0 1 1-7-7 5 5 0 0 0 7 7Z",
  sun: "M8 5.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5ZM8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Logo() {
  return (
    <span class="logo">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <rect x="1" y="9" width="4" height="6" rx="1" fill="var(--kernel)" />
        <rect x="6" y="5" width="4" height="10" rx="1" fill="var(--kernel)" />
        <rect x="11" y="1" width="4" height="14" rx="1" fill="var(--input)" />
      </svg>
      stepscope
    </span>
  );
}
