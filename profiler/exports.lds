{
  global:
    Stepscope*;
    InitializeInjection;
    InitializeInjectionNvtx2;
    pthread_cond_signal;
    pthread_cond_timedwait;
    sem_clockwait;
    sem_post;
    sem_timedwait;
    sem_wait;
  local: *;
};
