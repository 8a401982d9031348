{
  global: StepscopeV1*;
  local: *;
};
