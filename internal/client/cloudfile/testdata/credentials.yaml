credentials:
  lab:
    default-credential: ops
    ops:
      auth-type: oauth1
      maas-oauth: aa:bb:cc
    ci:
      auth-type: oauth1
      maas-oauth: 11:22:33
